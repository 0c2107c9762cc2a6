# Lends the stand-in images this machine's Java programs, which are too large to copy into them.
x-zookeeper: &zookeeper
  volumes: ["${CONDA:?}:/conda:ro", "/lib:/lib:ro", "/usr/share/java:/usr/share/java:ro"]

services:
  zookeeper1: *zookeeper
  zookeeper2: *zookeeper
  zookeeper3: *zookeeper
  elasticsearch:
    volumes: ["${CONDA:?}:/conda:ro", "/lib:/lib:ro", "${CONDA:?}/libexec/opensearch/lib:/usr/share/elasticsearch/lib:ro"]
