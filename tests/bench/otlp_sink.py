"""otlp_sink.py PATTERN PROGRAM: takes OTLP profiles on loopback. Prints its port, then for each
request its samples, and those with a function that matches. PROGRAM's own are left out."""
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from pprof_reader import fields, last, unpack  # noqa: E402

# The numbers of the fields, in opentelemetry.proto.profiles.v1development.
RESOURCE_PROFILES, DICTIONARY = 1, 2
RESOURCE, SCOPES, PROFILES, SAMPLES = 1, 2, 2, 2
LOCATIONS, FUNCTIONS, STRINGS, STACKS = 2, 3, 5, 7
STACK, TIMESTAMPS, STACK_LOCATIONS, LINES, FUNCTION, NAME = 1, 5, 1, 3, 1, 1
TIMESTAMP_BYTES = 8


def within(messages, *path):
    for number in path:
        messages = [value for message in messages
                    for value in fields(message, has_fixed_words=True)[number]]
    return messages


def matching_stacks(dictionary):
    tables = fields(dictionary)
    functions = [re.search(sys.argv[1].encode(), tables[STRINGS][last(within([function], NAME))])
                 for function in tables[FUNCTIONS]]
    locations = [any(functions[index] for index in within([location], LINES, FUNCTION))
                 for location in tables[LOCATIONS]]
    return [any(locations[index] for index in unpack(within([stack], STACK_LOCATIONS)))
            for stack in tables[STACKS]]


def accept(request, _):
    matches = matching_stacks(b"".join(within([request], DICTIONARY)))
    processes = [process for process in within([request], RESOURCE_PROFILES)
                 if sys.argv[2].encode() not in b"".join(within([process], RESOURCE))]
    counts = [(len(b"".join(within([sample], TIMESTAMPS))) // TIMESTAMP_BYTES,
               matches[last(within([sample], STACK))])
              for sample in within(processes, SCOPES, PROFILES, SAMPLES)]
    print(sum(n for n, _ in counts), sum(n for n, is_match in counts if is_match), flush=True)
    return b""


class AnyMethod(grpc.GenericRpcHandler):
    def service(self, _):
        return grpc.unary_unary_rpc_method_handler(accept)


server = grpc.server(ThreadPoolExecutor(1), [AnyMethod()])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(port, flush=True)
server.wait_for_termination()
