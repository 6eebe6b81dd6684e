"""What the survey runs. The commands are bash's, in a folder that INPUTS has filled; $W is the
folder of the workloads, and $CONDA that of the programs from conda-forge."""
from typing import NamedTuple

FFMPEG = "ffmpeg -v error -y"
INPUTS = f"""
{FFMPEG} -f lavfi -i testsrc2=640x360,noise=alls=12:allf=t -frames 40 -pix_fmt yuv420p in.y4m
{FFMPEG} -f lavfi -i mandelbrot=1600x1200,noise=alls=12 -frames 1 in.ppm
{FFMPEG} -f lavfi -i anoisesrc=duration=60:color=pink -ac 2 in.wav
tar -C /usr -cf in.tar include/linux include/c++
"""
SQL = ("create table t as with recursive n(i) as (select 1 union all select i + 1 from n "
       "where i < 300000) select i, hex(i * 7919) h from n; create index x on t(h); "
       "select count(distinct substr(h, 3)) from t;")


class Program(NamedTuple):
    name: str
    command: str
    preparation: str = "true"
    may_fail: bool = False  # for a reason that docs/internals/survey.md gives


def compiled(name: str, source: str, libraries: str, environment: str = "") -> Program:
    return Program(name, f"{environment} ./program",
                   f"g++ -O2 -o program $W/survey/{source} {libraries}")


def ocaml(name: str, compiler: str, source: str, may_fail: bool = True) -> Program:
    return Program(name, "./program 1",
                   f"cp $W/survey/{source} . && {compiler} -o program {source}", may_fail)


def decoder(name: str, encoder: str) -> Program:
    return Program(f"FFmpeg, {name}", f"{FFMPEG} -stream_loop 20 -i in.mkv -s 400x300 -f null -",
                   f"{FFMPEG} -i in.y4m {encoder} in.mkv")


OCAML_5 = "OCAMLLIB=$CONDA/ocaml/lib/ocaml PATH=$CONDA/ocaml/bin:$PATH ocamlopt"
OPENBLAS = "-l:libopenblas.so.0"

GROUPS = {
    "Video": [
        Program("x264", "x264 --quiet -o out.264 in.y4m"),
        Program("x265", "x265 --input in.y4m -o out.265"),
        Program("libvpx", "vpxenc -q --rt --cpu-used=5 -o out.webm in.y4m"),
        Program("libaom", "aomenc -q --cpu-used=6 --limit=4 -o out.ivf in.y4m"),
        Program("SVT-AV1", "SvtAv1EncApp --preset 10 -i in.y4m -b out.ivf"),
        Program("rav1e", "rav1e -y -s 10 -l 8 -o out.ivf in.y4m"),
        Program("dav1d", "dav1d -q -i in.ivf --muxer null",
                "SvtAv1EncApp --preset 11 --crf 15 -i in.y4m -b in.ivf"),
        decoder("H.264", "-c:v libx264 -preset veryfast"),
        decoder("VP9", "-c:v libvpx-vp9 -deadline realtime -cpu-used 8"),
    ],
    "Audio": [
        Program("FLAC", "flac -s -8 -c in.wav"),
        Program("LAME", "lame --quiet in.wav out.mp3", may_fail=True),
        Program("mpg123", "mpg123 -q -t in.mp3", "lame --quiet -f in.wav in.mp3"),
        Program("Opus", "opusenc --quiet in.wav -"),
        Program("FFmpeg, AAC", f"{FFMPEG} -t 15 -i in.wav -ar 44100 -c:a aac -f null -"),
    ],
    "Images": [
        Program("libjpeg-turbo", "cjpeg in.ppm | djpeg"),
        Program("WebP", "cwebp -quiet in.ppm -o out.webp"),
        Program("JPEG XL", "cjxl --quiet in.ppm out.jxl"),
    ],
    "Compression": [
        Program("zstd", "zstd -c in.tar | zstd -d"),
        Program("xz", "xz -1 -c in.tar | xz -d"),
        Program("Brotli", "brotli -q 5 -c in.tar | brotli -d"),
        Program("ISA-L", "igzip -c in.tar | igzip -d"),
    ],
    "Numbers": [
        compiled("OpenBLAS, Haswell", "algebra.cc", OPENBLAS, "OPENBLAS_CORETYPE=Haswell"),
        compiled("OpenBLAS, Nehalem", "algebra.cc", OPENBLAS, "OPENBLAS_CORETYPE=Nehalem"),
        compiled("BLIS", "algebra.cc", "/usr/lib/*/blis-serial/libblas.so.3 "
                 "-Wl,-rpath,$(echo /usr/lib/*/blis-serial)"),
        Program("GMP, in PARI/GP", "gp -q -s 200M <<<'default(realprecision, 300000); x = Pi; "
                "x = sqrt(x); gcd(3^300000 + 1, 7^200000 + 2); ispseudoprime(2^4423 - 1)'"),
    ],
    "Cryptography": [
        Program("OpenSSL, ciphers", "openssl speed -seconds 1 -bytes 4096 sha512 ghash && "
                "openssl speed -seconds 1 -bytes 4096 -evp chacha20-poly1305"),
        Program("OpenSSL, signatures", "openssl speed -seconds 1 rsa2048 ecdsap256"),
        Program("GnuTLS and Nettle", "timeout 4 gnutls-cli --benchmark-ciphers || (($? == 124))"),
        Program("Libgcrypt", "gpg --homedir . --batch --no-symkey-cache --s2k-count 65011712 "
                "--passphrase x -z 0 -o - -c in.tar && gpg --homedir . --print-mds in.tar"),
        compiled("libsodium", "sodium.cc", "-lsodium"),
        Program("BLAKE3", "b3sum --no-mmap in.tar in.tar in.y4m in.y4m"),
    ],
    "Databases": [
        Program("SQLite", f"sqlite3 :memory: '{SQL}'"),
        Program("DuckDB", "$CONDA/duckdb-cli/bin/duckdb -c "
                "'select count(distinct md5(range::text)) from range(2000000)'"),
        Program("RocksDB", "db_bench --db=rocks --num=100000 --benchmarks=fillrandom,readrandom"),
    ],
    "Coroutines": [
        compiled("Boost.Context", "boost_fibers.cc", "-lboost_context"),
        compiled("GNU Pth", "pth_threads.cc", "-lpth"),
        compiled("State Threads", "state_threads.cc", "-lst"),
        Program("greenlet", "/usr/bin/python3 -B $W/survey/greenlets.py", may_fail=True),
        Program("QEMU", "qemu-img convert -c -f raw -O qcow2 in.tar out.qcow2 && "
                "qemu-img bench -c 20000 out.qcow2"),
        ocaml("OCaml 5, effects", OCAML_5, "effects.ml"),
    ],
    "Languages": [
        ocaml("OCaml 4", "ocamlopt", "lists.ml", may_fail=False),
        ocaml("OCaml 5", OCAML_5, "lists.ml"),
        Program("Fortran", "./program", "gfortran -O2 -o program $W/survey/matrices.f90"),
        Program("Free Pascal", "./program", "fpc -O2 -FE. -oprogram $W/survey/sieve.pas"),
        Program("Zig's compiler", "$CONDA/zig/bin/zig fmt --check $CONDA/zig/lib/zig/std"),
        Program("Haskell, in ShellCheck", "shellcheck -S error /usr/bin/ldd", may_fail=True),
        Program("LuaJIT", "luajit -e 'for i = 1, 300 do local t = {} for j = 1, 3000 do "
                "t[j] = tostring(j * i) end table.sort(t) end'", may_fail=True),
    ],
}
