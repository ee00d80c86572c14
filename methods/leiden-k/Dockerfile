FROM localhost/sczoo/python:1
COPY . /app/
CMD ["python", "leiden_k.py"]
