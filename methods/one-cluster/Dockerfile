FROM localhost/sczoo/python:1
COPY . /app/
RUN cd /app && python -c "import one_cluster"
CMD ["python", "/app/one_cluster.py"]
