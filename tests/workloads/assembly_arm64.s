// The ways in which hand-written arm64 code keeps its frame. Such code has no unwind entries: these
// are the truth for a test that hides them.
.macro function name
    .globl \name
    .type \name, %function
\name:
    .cfi_startproc
.endm

.macro spin
1:  fmla v29.2d, v30.2d, v19.2d
    subs x0, x0, #1
    b.gt 1b
.endm

.text
// As in OpenBLAS. FP still points at its caller's frame.
function saves_without_frame_pointer
    add sp, sp, #-176
    .cfi_def_cfa_offset 176
    stp d8, d9, [sp]
    stp x18, x19, [sp, #80]
    mov x19, #0
    spin
    ldp x18, x19, [sp, #80]
    ldp d8, d9, [sp]
    add sp, sp, #176
    .cfi_def_cfa_offset 0
    ret
    .cfi_endproc

// As in libjpeg-turbo.
function pops_vectors
    sub sp, sp, #64
    .cfi_def_cfa_offset 64
    mov x9, sp
    st1 {v8.8b, v9.8b, v10.8b, v11.8b}, [x9], #32
    spin
    ld1 {v8.8b, v9.8b, v10.8b, v11.8b}, [sp], #32
    .cfi_def_cfa_offset 32
    ld1 {v12.8b, v13.8b, v14.8b, v15.8b}, [sp], #32
    .cfi_def_cfa_offset 0
    br x30
    .cfi_endproc

// As in FFmpeg and dav1d.
function returns_through_x15
    mov x15, x30
    stp d8, d9, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_register x30, x15
    bl .Lhelper
    ldp d8, d9, [sp], #16
    .cfi_def_cfa_offset 0
    ret x15
    .cfi_endproc
.Lhelper:
    .cfi_startproc
    spin
    ret
    .cfi_endproc

function aligns_its_stack
    str x30, [sp, #-16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x30, -16
    mov x7, sp
    sub x8, sp, #2, lsl #12
    and sp, x8, #-64
    .cfi_def_cfa_register x7
    bl .Lhelper
    mov sp, x7
    .cfi_def_cfa_register sp
    ldr x30, [sp], #16
    .cfi_def_cfa_offset 0
    .cfi_restore x30
    ret
    .cfi_endproc
