# `./dev image` builds the same image with no container engine.
ARG BASE=docker.io/library/debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY . .
RUN ./dev build && packaging/rootfs.sh build /rootfs

FROM scratch
COPY --from=build /rootfs/ /
LABEL org.opencontainers.image.title=pv-labeler
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/pv-labeler"]
