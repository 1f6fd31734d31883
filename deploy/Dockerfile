# From the repository's root: docker build --file deploy/Dockerfile --tag stockhold .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release --package stockhold && cp target/release/stockhold /stockhold

# glibc and root certificates, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /stockhold /usr/local/bin/stockhold
USER 65532:65532
# On this address `serve` refuses to start without TLS and tokens, or STOCKHOLD_BEHIND_MESH.
ENV STOCKHOLD_LISTEN=0.0.0.0:50051 STOCKHOLD_LOG_FORMAT=json
EXPOSE 50051
ENTRYPOINT ["stockhold"]
CMD ["serve"]
