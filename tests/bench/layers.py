"""Services whose requests pass through 60 distinct functions, and spend their time in the last.

Each returns a command. The JIT compilers have their defaults, and inline what they like."""
from harness import run
from runtime_tests import installed

DEPTH = 60
FIRST, LAST = "layer01", f"layer{DEPTH}"


def java_service(folder, last_loop):
    layers = "".join(f"""
        class Step{n} {{
            final Step{n + 1} next = new Step{n + 1}();
            long calls;
            long layer{n:02}(long x) {{
                if (x == {n}) throw new IllegalStateException("refused " + x);
                calls++;
                return next.layer{n + 1:02}(x + {n}) ^ calls;
            }}
        }}""" for n in range(1, DEPTH))
    (folder / "Service.java").write_text(f"""
        public class Service {{
            public static void main(String[] words) {{
                Step1 first = new Step1();
                for (long request = 100; ; request++) Step{DEPTH}.sink += first.{FIRST}(request);
            }}
        }}{layers}
        class Step{DEPTH} {{
            static long sink;
            long {LAST}(long x) {{
                {last_loop}
                    for (int i = 0; i < 20000; i++) sink = sink * 31 + (sink >>> 7) + x;
                return sink;
            }}
        }}""")
    run("javac", "-d", folder, folder / "Service.java")
    return "java", "-XX:-UsePerfData", "-cp", folder, "Service"


def java(folder):
    return java_service(folder, "")


def java_interpreted(folder):
    """The first request never ends, so only the last method is compiled."""
    return java_service(folder, "while (x != 0)")


def javascript(folder):
    layers = "".join(f"""
        function layer{n:02}(x) {{
            if (x === {n}) throw new Error("refused " + x);
            calls[{n}]++;
            return layer{n + 1:02}(x + {n}) ^ calls[{n}];
        }}""" for n in range(1, DEPTH))
    (folder / "service.js").write_text(f"""
        const calls = new Int32Array({DEPTH});{layers}
        function {LAST}(x) {{
            for (let i = 0; i < 20000; i++) x = (Math.imul(x, 31) + (x >>> 7) + i) | 0;
            return x;
        }}
        function serve() {{
            for (let request = 100; request < 200; request++) calls[0] += {FIRST}(request);
            setImmediate(serve);
        }}
        serve();""")
    return "node", folder / "service.js"


def script(path, layer, last, main):
    """`layer` is a function's source, with its name and the next one's for THIS and NEXT."""
    path.write_text("\n".join([
        *(layer.replace("THIS", f"layer{n:02}").replace("NEXT", f"layer{n + 1:02}")
          for n in range(1, DEPTH)), last.replace("THIS", LAST), main.replace("NEXT", FIRST)]))
    return path


def php(folder):
    return "php", script(
        folder / "service.php", "<?php function THIS($x) { return NEXT($x + 1) + 1; } ?>",
        "<?php function THIS($x) { for ($i = 0; $i < 20000; $i++) $x ^= $i; return $x; }",
        "while (true) NEXT(1);")


def ruby(folder):
    """The OpenTelemetry profiler does not walk Debian's."""
    return installed("rubies", "4.0") / "bin/ruby", script(
        folder / "service.rb", "def THIS(x) = NEXT(x + 1) + 1",
        "def THIS(x) = (i = 0; x += (i += 1) while i < 20000; x)", "NEXT(1) while true")


def perl(folder):
    return "perl", script(
        folder / "service.pl", "sub THIS { NEXT($_[0] + 1) + 1 }",
        "sub THIS { my $x = shift; $x ^= $_ for 1 .. 20000; $x }", "NEXT(1) while 1;")


ALL = {service.__name__: service
       for service in (java, java_interpreted, javascript, php, ruby, perl)}
