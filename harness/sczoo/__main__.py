from sczoo.cli import main

main()
