/* bpf_burner COUNT: loads BPF programs named burn_0, burn_1, ..., runs each for a twentieth of a
 * second and unloads it, so that the next may get its address. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

#define ADDITIONS 2000

static int load(int number)
{
    static struct bpf_insn code[ADDITIONS + 2] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}};
    for (int i = 1; i <= ADDITIONS; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | (i % 2 ? BPF_ADD : BPF_DIV), .imm = 3};
    code[ADDITIONS + 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};

    static union bpf_attr program = {.prog_type = BPF_PROG_TYPE_SOCKET_FILTER};
    program.insn_cnt = ADDITIONS + 2;
    program.insns = (uintptr_t)code;
    program.license = (uintptr_t) "MIT";
    snprintf(program.prog_name, sizeof(program.prog_name), "burn_%d", number);
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program));
}

int main(int argc, char **argv)
{
    static char packet[64];
    static union bpf_attr test;
    test.test.data_in = (uintptr_t)packet;
    test.test.data_size_in = sizeof(packet);
    test.test.repeat = 200;
    for (short number = 0; argc > 1 && number < strtol(argv[1], NULL, 10); number++) {
        int program = load(number);
        test.test.prog_fd = program;
        for (double end = cpu_seconds() + 0.05; cpu_seconds() < end;)
            if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &test, sizeof(test)) < 0)
                return 1;
        close(program);
    }
    return 0;
}
