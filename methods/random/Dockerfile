FROM localhost/sczoo/python:1
COPY . /app/
RUN cd /app && python -c "import random_labels"
CMD ["python", "/app/random_labels.py"]
