# Build from the repository's root, since the examples' module takes the library from there:
#
#   docker build -f examples/exporter/Dockerfile -t kmon-exporter .
#
# No container engine has built or run this file.
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN GOWORK=off CGO_ENABLED=0 go build -C examples -o /exporter ./exporter

# This image has the usual certificate authorities, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /exporter /exporter
USER 65532:65532
EXPOSE 9308
# The default address, localhost, could not be reached from outside the container.
ENTRYPOINT ["/exporter", "-listen=:9308"]
