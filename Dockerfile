# The image that docker-compose.yml runs. See docs/install.md.
ARG GO_IMAGE=golang:1.26
# Any image with a shell and the usual certificate authorities will do.
ARG BASE_IMAGE=alpine:3

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X serviced/cli.version=${VERSION}" -o /out/serviced . \
    && scripts/notices >/out/NOTICES

FROM ${BASE_IMAGE}
COPY --from=build /out/serviced /usr/local/bin/
COPY --from=build /src/LICENSE /out/NOTICES /usr/share/doc/serviced/
EXPOSE 4979
ENTRYPOINT ["serviced"]
CMD ["server"]
