# From the top of the tree, after "make dist":  docker build -f deploy/Dockerfile -t smolder:0.1.0 .
# "make image" needs neither Docker nor a registry.
ARG BASE=debian:13-slim
FROM $BASE
RUN [ -e /etc/ssl/certs/ca-certificates.crt ] || { \
    apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates && \
    rm -rf /var/lib/apt/lists/*; }
ARG TARGETARCH
ARG VERSION=0.1.0
RUN --mount=source=build,target=/build --mount=type=tmpfs,target=/unpacked \
    tar -xf /build/smolder-$VERSION-linux-$TARGETARCH.tar.gz -C /unpacked --strip-components=1 && \
    sh /unpacked/install.sh
VOLUME /var/lib/smolder
ENTRYPOINT ["smolder"]
CMD ["daemon"]
