# The smallest Go program: a table in the layout of Go 1.20, with two functions and an inlined call.
# One that the Go compiler builds is over a megabyte, where mutations would rarely hit anything.
    .text
    .globl _start
_start:
    push %rbp
    mov %rsp, %rbp
    call switcher
    pop %rbp
    ret
    int3
switcher:
    mov %rbx, %rsp
    call *%rdi
    mov 0x38(%rax), %rsp
    ret
end:

    .section .gopclntab, "a"
header:
    .long 0xfffffff1
    .byte 0, 0, 1, 8
    .quad 2, 1, 0
    .quad names - header, units - header, files - header, values - header, functions - header
names:
    .asciz "main.main"
inlined_name:
    .asciz "main.inlined"
switcher_name:
    .asciz "runtime.systemstack"
units:
    .long 0
files:
    .asciz "main.go"
values:
    .byte 0
sizes:
    .byte 2, 1, 16, 9, 15, 1, 0
zero:
    .byte 2, 10, 0
lines:
    .byte 20, 4, 4, 7, 0
inline_index:
    .byte 0, 4, 2, 5, 1, 2, 0
functions:
    .long 0, first - functions, switcher - _start, second - functions, end - _start
first:
    .long 0, 0, 0, 0, sizes - values, zero - values, lines - values, 3, 0, 0
    .byte 0, 0, 0, 4
    .long 0, 0, inline_index - values
    .long -1, -1, -1, 0
second:
    .long switcher - _start, switcher_name - names, 0, 0, zero - values, zero - values
    .long lines - values, 0, 0, 0
    .byte 0, 2, 0, 0
inline_tree:
    .long 0, inlined_name - names, 0, 0

    .data
module:
    .quad header, names
    .org module + 20 * 8
    .quad _start, end, _start
    .org module + 40 * 8
    .quad inline_tree
