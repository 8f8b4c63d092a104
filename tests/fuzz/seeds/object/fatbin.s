# Assembled as ELF and as COFF: a relocation, a symbol, and a fatbin whose PTX is plain, LZ4 and zstd.
.macro image flags, packed, padded, size
  .short 1, 0
  .long 64
  .quad \padded
  .long \packed, 0, 0, 80
  .quad 0, \flags, 0, \size
.endm

.text
.globl tmpxft_0001e2a4_f
tmpxft_0001e2a4_f:
  call elsewhere
.bss
  .zero 8

.section .nvFatBinSegment, "a"
  .long 0xBA55ED50
  .short 1, 16
  .quad 2f - 1f
1:
  image 0, 0, 16, 0
  .ascii "// a\n.entry f()\n"
  image 0x2000, 8, 8, 8
  .byte 0x20, 'a', '\n', 2, 0, 0x20, 'b', '\n'
  image 0x8000, 11, 11, 2
  .byte 0x28, 0xB5, 0x2F, 0xFD, 0x20, 2, 0x11, 0, 0, 'c', '\n'
2:
