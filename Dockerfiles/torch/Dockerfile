# The first stage holds the host's CA bundle and the installer; only the new packages leave it.
FROM localhost/sczoo/python:1 AS build
ARG PIP_INDEX_URL UV_DEFAULT_INDEX
COPY . /build/
RUN export SSL_CERT_FILE=/build/ca-bundle.crt PIP_CERT=/build/ca-bundle.crt UV_NO_CACHE=1 \
 && pip install --require-hashes -r /build/_installer/requirements.lock \
 && python /build/_installer/install.py /build /opt/sczoo --wheels-into /added \
 && PYTHONPATH=/added/lib/python3.12/site-packages python -c "import torch"

FROM localhost/sczoo/python:1
COPY --from=build /added /opt/sczoo
