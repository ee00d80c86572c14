FROM localhost/sczoo/base:1 AS build
ARG PIP_INDEX_URL
ARG UV_DEFAULT_INDEX
ARG SCZOO_CONDA_CHANNEL
COPY . /build/
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip \
 && export SSL_CERT_FILE=/build/ca-bundle.crt PIP_CERT=/build/ca-bundle.crt UV_NO_CACHE=1 \
 && pip install --break-system-packages --require-hashes -r /build/_installer/requirements.lock \
 && python3 /build/_installer/install.py /build /opt/sczoo \
 && /opt/sczoo/bin/python -m compileall -q -x site-packages /opt/sczoo/lib/python3.12 \
 && rm -rf /root/.cache

FROM localhost/sczoo/base:1
COPY --from=build /opt/sczoo /opt/sczoo
ENV PATH=/opt/sczoo/bin:$PATH PYTHONUNBUFFERED=1
RUN python -c "import anndata, sklearn"
