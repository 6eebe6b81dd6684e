"""What the samples of tests/workloads/scripts/chain.* must show."""
import re

from interpreters import JIT_MODES, SCRIPTS, SUFFIXES
from runtime_tests import is_whole

# For each thread's name, its frames from the root. {MARK} is the line that ends in that comment.
CHAINS = {
    "php": {
        "callback": r"chain.php;Shop\Cart::total;array_map;{closure:chain.php:{closure begins}};"
                    r"Shop\spin",
        "generator": r"chain.php;Shop\browse;Shop\Cart::store;Shop\Cart::shelf;Shop\Cart::items;"
                     r"Shop\spin",
        "fiber": r"chain.php;Fiber::start;Shop\outer_fiber;Fiber::resume;Shop\in_fiber;Shop\spin",
        "often": r"chain.php;Shop\sort_often",
        "regexp": r"chain.php;Shop\search",
    },
    "ruby": {
        "callback": "<main>;Shop::Cart#total;Array#sum;block in Shop::Cart#total;"
                    "block in Shop::Cart#total;Shop.spin",
        "fiber": "block in Shop::Cart#items;Shop.spin",
        "generator": "Enumerator#each;Shop::Late#each;Shop.spin",
        "often": "<main>;Shop.sort_often",
        "zlib": "block in <main>;Shop.squeeze",
        "forked": "<main>;Kernel#fork;block in <main>;Shop.spin",
    },
    "perl": {
        "callback": "chain.pl;Shop::Cart::total;Shop::Cart::__ANON__[chain.pl:{total}];"
                    "Shop::Cart::__ANON__[chain.pl:{closure}];main::spin",
        "overload": "chain.pl;Shop::Cart::text;Shop::Cart::größe;(eval);main::spin",
        "generator": "chain.pl;main::browse;main::__ANON__[chain.pl:{counter}];main::spin",
        "often": "chain.pl;main::sort_often",
        "thread": "main::in_thread;main::spin",
    },
}
# A thread's name, the place of a frame among its script's, and that frame's line.
LINES = {
    "php": [("callback", 1, "total"), ("callback", 3, "closure"), ("generator", 4, "items"),
            ("callback", 4, "spin")],
    "ruby": [("callback", 1, "total"), ("callback", 4, "closure"), ("fiber", 0, "items"),
             ("callback", 6, "spin")],
    "perl": [("callback", 1, "total"), ("callback", 3, "closure"), ("generator", 2, "counter"),
             ("callback", 4, "spin")],
}
FIRST = r"(XS_List__Util_first|Util\.so\+0x\w+)"
# A thread's name, what some of its stacks have among all their frames, and their least share.
SPLICES = {
    "php": [("regexp", r"Shop\\search;.*php_pcre_match_impl;(php_)?pcre2_jit_match", 0.9),
            ("often", r"sort_often;usort;Shop\\compare", 0.02)],
    "ruby": [("zlib", r"Shop\.squeeze;Zlib\.deflate;.*;deflate", 0.8),
             ("callback", r"Shop\.spin;Shop\.step", 0.5),
             ("often", r"Array#sort;.*block in Shop\.sort_often", 0.1)],
    "perl": [("callback", f"::total;{FIRST};Shop::Cart::__ANON", 0.99),
             ("overload", f"::text;{FIRST};Shop::Cart::größe", 0.99),
             ("often", "main::sort_often;main::by_number", 0.02)],
}


def threads(build):
    lacks = {"fiber"} if build.language == "php" and build.version in ("7.4", "bullseye", "8.0") \
        else {"thread"} if build.version == "plain" else set()
    return [name for name in CHAINS[build.language] if name not in lacks]


def names(frames):
    return ";".join(frame.name for frame in frames)


def is_in_order(frames):
    """No frame of a thread's start is below a script's."""
    return not re.search(r"\[(php|ruby|perl)\]:.*:(_start|__libc_start_main|main|start_thread);",
                         "".join(f"{frame.module}:{frame.name};" for frame in frames))


def assert_chains(samples, build):
    source = SCRIPTS / f"chain.{SUFFIXES[build.language]}"
    marks = {match[1]: number for number, line in enumerate(source.read_text().splitlines(), 1)
             if (match := re.search(r"\S +(?:#|//) ([a-z ]+)$", line))}

    def scripted(frames):
        return [frame for frame in frames if frame.module == f"[{build.language}]"]

    for thread in threads(build):
        chain = re.sub(r"\{([a-z ]+)\}", lambda mark: str(marks[mark[1]]),
                       CHAINS[build.language][thread])
        own = samples.of_thread(thread)
        assert own.total() >= 50, (thread, samples.report())
        own.assert_mostly(lambda frames: is_whole(frames) and is_in_order(frames)
                          and f"{names(scripted(frames))};".startswith(f"{chain};"))
    for thread, place, mark in LINES[build.language]:
        # Compiled code notes its line only for calls.
        if mark != "spin" or build.mode not in JIT_MODES:
            samples.of_thread(thread).assert_mostly(
                lambda frames: [(frame.file.rpartition("/")[2], frame.line)
                                for frame in scripted(frames)[place:place + 1]]
                == [(source.name, marks[mark])], 0.8 if mark == "spin" else 0.99)
    for thread, pattern, share in SPLICES[build.language]:
        samples.of_thread(thread).assert_mostly(lambda frames: re.search(pattern, names(frames)),
                                                share)
