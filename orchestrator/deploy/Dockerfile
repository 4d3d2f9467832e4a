# From the top of the repository:
#   docker build -f orchestrator/deploy/Dockerfile -t vitrine .
#   docker build -f orchestrator/deploy/Dockerfile -t vitrine-balancer --target balancer .
#
# An engine's defaults forbid the namespaces and mounts of a sandbox. docs/containers.md has the
# command that runs the image, with the profiles in container/.
ARG BASE=debian:12-slim

FROM $BASE AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates
# A layer of its own, so that a change to the source does not install the compiler again.
COPY orchestrator/deploy/install-packages /usr/local/bin/
RUN install-packages build
WORKDIR /src
COPY . .
RUN make deb && mv build/vitrine_*.deb /vitrine.deb

FROM $BASE AS balancer
RUN apt-get update && apt-get install --yes --no-install-recommends haproxy \
 && rm -rf /var/lib/apt/lists/*
COPY orchestrator/deploy/haproxy/ /opt/balancer/
USER 10002:10002
ENV BALANCER_LISTEN=0.0.0.0:9400
EXPOSE 9400
STOPSIGNAL SIGUSR1
ENTRYPOINT ["/opt/balancer/start-balancer"]

FROM $BASE AS node
COPY --from=build /vitrine.deb /tmp/
RUN groupadd --gid 10001 vitrine \
 && useradd --uid 10001 --gid vitrine --home-dir /var/lib/vitrine --shell /usr/sbin/nologin vitrine \
 && apt-get update \
 && apt-get install --yes --no-install-recommends /tmp/vitrine.deb tini \
      chromium fonts-noto-color-emoji fonts-wqy-microhei libnss3-tools \
      fonts-tlwg-loma-otf fonts-lohit-deva fonts-lohit-beng-bengali fonts-lohit-taml \
      fonts-lohit-telu fonts-lohit-knda fonts-lohit-mlym fonts-lohit-gujr \
      fonts-lohit-guru fonts-lohit-orya fonts-lklug-sinhala \
 && apt-get clean && rm -rf /tmp/vitrine.deb /var/lib/apt/lists/*
USER 10001:10001
ENV VITRINE_DATA=/var/lib/vitrine
VOLUME /var/lib/vitrine
EXPOSE 9444
# tini collects what a crashed session leaves, and passes SIGTERM to the server alone.
ENTRYPOINT ["tini", "--", "vitrine"]
CMD ["serve", "--listen", "0.0.0.0:9444"]
