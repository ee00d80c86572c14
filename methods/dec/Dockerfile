FROM localhost/sczoo/torch:1
COPY . /app/
CMD ["python", "dec.py"]
