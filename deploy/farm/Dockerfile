# Parsed and checked against the build, but never built by a container engine. From the repository's root:
#   docker build -f deploy/farm/Dockerfile --target worker -t kiln-worker .
#   docker build -f deploy/farm/Dockerfile --target buildgrid -t kiln-buildgrid .

FROM python:3.13-slim AS buildgrid
COPY deploy/farm/buildgrid-requirements.txt deploy/farm/buildgrid.yml /opt/buildgrid/
RUN pip install --no-cache-dir -r /opt/buildgrid/buildgrid-requirements.txt \
 && useradd --uid 10001 buildgrid \
 && install -d -o buildgrid -g buildgrid /var/lib/buildgrid
ENV BUILDGRID_BLOBS=/var/lib/buildgrid
USER 10001:10001
VOLUME /var/lib/buildgrid
EXPOSE 50051
CMD ["bgd", "server", "start", "-v", "/opt/buildgrid/buildgrid.yml"]

FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
      g++ cmake ninja-build make protobuf-compiler libprotobuf-dev libasio-dev librocksdb-dev libzstd-dev \
      libxxhash-dev libtomlplusplus-dev nlohmann-json3-dev libfmt-dev libcli11-dev libgrpc++-dev \
      protobuf-compiler-grpc libssl-dev libcurl4-openssl-dev liblz4-dev prometheus-cpp-dev
WORKDIR /src
COPY . .
RUN cmake --preset release && cmake --build --preset release && cmake --install build/release --strip

# It holds no compiler. Clients send theirs, or an image that starts from this one installs them.
FROM debian:12-slim AS worker
RUN apt-get update && apt-get install -y --no-install-recommends \
      bubblewrap ca-certificates libcurl4 libfmt9 libgrpc++1.51 libprotobuf32 librocksdb7.8 \
      libprometheus-cpp-core1.0 \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 kiln \
 && install -d -o kiln -g kiln /var/lib/kiln
COPY --from=build /usr/local/bin/kiln /usr/local/bin/kilnd /usr/local/bin/
USER 10001:10001
VOLUME /var/lib/kiln
ENTRYPOINT ["kiln", "worker", "--dir", "/var/lib/kiln/worker"]
