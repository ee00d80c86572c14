FROM localhost/sczoo/tensorflow:1
COPY . /app/
CMD ["python", "scdeepcluster.py"]
