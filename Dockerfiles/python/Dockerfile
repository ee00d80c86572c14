# The first stage holds the host's CA bundle and the installer; only the prefix leaves it.
FROM localhost/sczoo/base:1 AS build
ARG PIP_INDEX_URL UV_DEFAULT_INDEX SCZOO_CONDA_CHANNEL
COPY . /build/
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip \
 && export SSL_CERT_FILE=/build/ca-bundle.crt PIP_CERT=/build/ca-bundle.crt UV_NO_CACHE=1 \
 && pip install --break-system-packages --require-hashes -r /build/_installer/requirements.lock \
 && python3 /build/_installer/install.py /build /opt/sczoo \
 && /opt/sczoo/bin/python -c "import scanpy" \
 && rm -rf /root/.cache /usr/lib/python3* /usr/local/* /opt/sczoo/share/doc /opt/sczoo/share/man \
    /opt/sczoo/share/terminfo

FROM localhost/sczoo/base:1
COPY --from=build /opt/sczoo /opt/sczoo
