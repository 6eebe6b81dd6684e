# The ways in which hand-written x86-64 code keeps its frame. Each function is f(turns, callback):
# it spins, and calls back once if its kind of frame allows that. Only the last three have unwind entries.
.macro function name
    .p2align 4
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm

.macro spin
1:  .rept 8
    pxor %xmm1, %xmm0
    .endr
    dec %rdi
    jg 1b
.endm

.text
# As in OpenBLAS.
function sp_in_bx
    sub $96, %rsp
    mov %rbx, (%rsp)
    mov %rbp, 8(%rsp)
    mov %rsp, %rbx
    sub $8320, %rsp
    and $-4096, %rsp
    xor %ebp, %ebp
    spin
    call *%rsi
    mov %rbx, %rsp
    mov (%rsp), %rbx
    mov 8(%rsp), %rbp
    add $96, %rsp
    ret

# As in libjpeg-turbo.
function pops_sp
    push %rbp
    mov %rsp, %rax
    sub $4, %rsp
    and $-16, %rsp
    mov %rax, (%rsp)
    mov %rsp, %rbp
    lea -40(%rbp), %rsp
    push %rbx
    xor %eax, %eax
    spin
    call *%rsi
    pop %rbx
    mov %rbp, %rsp
    pop %rsp
    pop %rbp
    ret

# As in x264, FFmpeg and dav1d, whose helpers use whatever their callers have saved.
function sp_in_r11
    push %rbx
    push %rbp
    mov %rsp, %r11
    and $-32, %rsp
    sub $64, %rsp
    call .Lhelper
    mov %r11, %rsp
    pop %rbp
    pop %rbx
    ret
.Lhelper:
    xor %ebp, %ebp
    xor %ebx, %ebx
    spin
    ret

function sp_on_stack
    mov %rsp, %rax
    and $-64, %rsp
    sub $128, %rsp
    mov %rax, 96(%rsp)
    lea 2f(%rip), %rax
    jmp *%rax
    .p2align 4
2:  spin
    call *%rsi
    mov 96(%rsp), %rsp
    ret

# As in NaCl and libsodium.
function distance_on_stack
    mov %rsp, %r11
    and $31, %r11
    add $256, %r11
    sub %r11, %rsp
    mov %r11, 200(%rsp)
    xor %r11d, %r11d
    spin
    call *%rsi
    mov 200(%rsp), %r11
    add %r11, %rsp
    ret

# Its helper has the same prologue, so that R12 is no longer its own.
.macro aligned_through_r12 body
    push %r12
    mov %rsp, %r12
    and $-32, %rsp
    \body
    mov %r12, %rsp
    pop %r12
    ret
.endm
function sp_in_r12
    aligned_through_r12 "call .Lsame_prologue"
.Lsame_prologue:
    aligned_through_r12 "pxor %xmm1, %xmm0"

# What it stores first is a pointer that moves.
function moves_a_pointer
    push %rbx
    mov %rsp, %rbx
    sub $32, %rsp
    and $-32, %rsp
    lea 16(%rbx), %rax
    mov %rax, 8(%rsp)
    addq $16, 8(%rsp)
    spin
    mov %rbx, %rsp
    pop %rbx
    ret

# As in GMP.
function jumps_through_table
    push %rbx
    push %rbp
    lea .Ltable(%rip), %rbx
    mov %edi, %eax
    and $1, %eax
    movslq (%rbx,%rax,4), %rbp
    add %rbx, %rbp
    jmp *%rbp
.Leven:
    spin
    pop %rbp
    pop %rbx
    ret
    .p2align 4
.Lodd:
    spin
    pop %rbp
    pop %rbx
    ret
.section .rodata
.Ltable: .long .Leven - .Ltable, .Lodd - .Ltable

.text
# Its neighbour is reached only by a jump from here, and by its address.
function jumps_to_neighbour
    spin
    jmp neighbour

function neighbour
    spin
    ret

function falls_into_helper
    call 2f
2:  spin
    ret

# As in the C library's own copy of GMP.
function empty_entry
    .cfi_startproc
    push %rbx
    push %rbp
    sub $8, %rsp
    spin
    call *%rsi
    add $8, %rsp
    pop %rbp
    pop %rbx
    ret
    .cfi_endproc

# As OCaml 5 goes to a fiber, whose stack has the address of a record with the old SP.
function marked_as_signal
    .cfi_startproc
    .cfi_signal_frame
    mov %rsp, .Lrecord(%rip)
    lea .Lrecord(%rip), %rax
    mov %rax, .Lstack_top(%rip)
    lea .Lstack_top(%rip), %rsp
    .cfi_remember_state
    # CFA = *(*(SP + 0) + 0) + 8
    .cfi_escape 0x0f, 8, 0x77, 0, 0x06, 0x23, 0, 0x06, 0x23, 8
    spin
    call *%rsi
    mov .Lrecord(%rip), %rsp
    .cfi_restore_state
    ret
    .cfi_endproc

# As it calls C, with the old SP in a register. The new stack is above the old one.
function switches_upwards
    .cfi_startproc
    push %rbx
    .cfi_adjust_cfa_offset 8
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    mov %rdx, %rsp
    spin
    call *%rsi
    mov %rbx, %rsp
    .cfi_def_cfa_register %rsp
    pop %rbx
    .cfi_adjust_cfa_offset -8
    ret
    .cfi_endproc

.bss
.p2align 4
    .zero 65536
.Lstack_top: .zero 16
.Lrecord: .zero 8

.section .note.GNU-stack, "", @progbits
