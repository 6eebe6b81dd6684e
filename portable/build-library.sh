#!/usr/bin/env bash
# build-library.sh SOURCE ROOT ARCHIVE
# Builds a static library with only what smolder uses. $CC and $CFLAGS compile against ROOT.
set -euo pipefail

source=$(realpath "$1") root=$(realpath "$2") archive=$(realpath -m "$3")
read -ra compile <<<"$CC $CFLAGS"
target=$("${compile[@]}" -dumpmachine)
export LDFLAGS=-fuse-ld=lld

# HTTP/1.1 and HTTP/2, TLS, proxies and Unix sockets. Nothing of one distribution is compiled in: not
# the place of its authorities, nor its openssl.cnf, which is written for another OpenSSL.
curl() {
    cmake "$source" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSROOT="$root" \
        -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY}=ONLY -DPKG_CONFIG_EXECUTABLE=false \
        -D{HTTP_ONLY,CURL_USE_OPENSSL,USE_NGHTTP2}=ON -DCURL_CA_{BUNDLE,PATH}=none \
        -DCURL_DISABLE_{OPENSSL_AUTO_LOAD_CONFIG,ALTSVC,COOKIES,DOH,HSTS,NTLM}=ON \
        -D{BUILD_CURL_EXE,BUILD_SHARED_LIBS,BUILD_TESTING,PICKY_COMPILER}=OFF \
        -D{CURL_USE_LIBPSL,CURL_USE_LIBSSH2,CURL_ZLIB,USE_LIBIDN2}=OFF -DHAVE_POLL_FINE=1
    make libcurl
    cp lib/libcurl.a "$archive"
}

libmicrohttpd() {
    "$source/configure" --host="$target" --build="$("$source/build-aux/config.guess")" \
        --disable-{shared,https,bauth,dauth,postprocessor,httpupgrade,epoll,sendfile} \
        --disable-{curl,doc,examples,nls,dependency-tracking}
    make -C src/microhttpd libmicrohttpd.la
    cp src/microhttpd/.libs/libmicrohttpd.a "$archive"
}

zydis() {
    "${compile[@]}" -DNDEBUG -DZYDIS_STATIC_BUILD -DZYDIS_DISABLE_ENCODER -I"$source"/{include,src} \
        -c "$source"/src/{Decoder,DecoderData,Register,SharedData}.c
    ar rcs "$archive" ./*.o
}

rm -rf "$archive" "$archive.work"
mkdir -p "$archive.work"
cd "$archive.work"
exec {errors}>&2 >log 2>&1
trap 'tail -n 30 log >&$errors' EXIT
"$(basename "$source")"
trap - EXIT
