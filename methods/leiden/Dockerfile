FROM localhost/sczoo/r:1
COPY . /app/
WORKDIR /app
RUN Rscript -e "for (file in list.files(pattern = '[.]R$', recursive = TRUE)) parse(file)"
CMD ["Rscript", "leiden.R"]
