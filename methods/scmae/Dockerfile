FROM localhost/sczoo/torch:1
COPY . /app/
RUN cd /app && python -c "import scmae"
CMD ["python", "/app/scmae.py"]
