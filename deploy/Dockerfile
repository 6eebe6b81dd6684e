# From the top of the tree:  docker build -f deploy/Dockerfile -t smolder .
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /src
COPY . .
RUN make deb

# The package names the libraries that the program needs, so no list of them is kept here.
FROM debian:12-slim
RUN --mount=from=build,source=/src/build,target=/packages \
    apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates /packages/smolder_*.deb && \
    rm -rf /var/lib/apt/lists/*
VOLUME /var/lib/smolder
ENTRYPOINT ["smolder"]
CMD ["daemon"]
