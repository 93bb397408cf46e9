# An environment for @platform@. In this folder: docker build --tag NAME .
# Behind a private certificate authority, add its bundle as ca-bundle.crt. For a private index or channel, add a
# file called netrc. Both stay in the first stage.
@arguments@

FROM $DEBIAN_IMAGE AS conda-environment
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bzip2 ca-certificates curl g++ git make
COPY . /build
WORKDIR /build
RUN if [ -f netrc ]; then install -m 600 netrc ~/.netrc; fi \
 && if [ -f ca-bundle.crt ]; then cat ca-bundle.crt >> /etc/ssl/certs/ca-certificates.crt; fi \
 && export MAMBA_SSL_VERIFY=/etc/ssl/certs/ca-certificates.crt PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
 && export LC_ALL=C.UTF-8 PATH=@prefix@/bin:$PATH \
 && curl --fail --silent --show-error --location --netrc-optional --output micromamba.tar.bz2 @micromamba_url@ \
 && echo "@micromamba_sha256@  micromamba.tar.bz2" | sha256sum --check \
 && tar -xjf micromamba.tar.bz2 bin/micromamba \
 && bin/micromamba create --yes --root-prefix /build/mamba --prefix @prefix@ --file conda-explicit.txt@more_steps@

@base@
COPY --from=conda-environment @prefix@ @prefix@
@variables@
