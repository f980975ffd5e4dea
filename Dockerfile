FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock requirements-cpu.txt README.md LICENSE ./
COPY service service
COPY workers workers
RUN pip install --no-cache-dir uv && python -m venv /opt/lossforge \
    && uv pip install --no-cache --compile-bytecode --python /opt/lossforge --constraints requirements.lock \
        --overrides requirements-cpu.txt --requirements requirements-cpu.txt ".[postgres,dask,onnx]"

FROM python:3.11-slim
COPY --from=build /opt/lossforge /opt/lossforge
RUN useradd --uid 10001 --create-home lossforge && install -d -o lossforge -m 0700 /data
# Kernels are compiled for the processor that they run on, so they are kept with the data, not in the image.
ENV PATH=/opt/lossforge/bin:$PATH LOSSFORGE_DATA_DIR=/data NUMBA_CACHE_DIR=/data/compiled XDG_CACHE_HOME=/data/compiled
USER 10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=8s --start-period=180s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["lossforge", "serve", "--host", "0.0.0.0", "--port", "8000"]
