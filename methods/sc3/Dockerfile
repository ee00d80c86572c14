FROM localhost/sczoo/r:1
COPY . /app/
CMD ["Rscript", "sc3.R"]
