/* Tells the linker that this assembly needs no executable stack and, where the C code is built for
 * branch target identification, that it has the landing pads too. */
  .pushsection .note.GNU-stack, "", %progbits
  .popsection
#ifdef __ARM_FEATURE_BTI_DEFAULT
  .pushsection .note.gnu.property, "a"
  .balign 8
  .long 4, 16, 5 /* the sizes of the name and the property; NT_GNU_PROPERTY_TYPE_0 */
  .asciz "GNU"
  .long 0xc0000000, 4, 1, 0 /* GNU_PROPERTY_AARCH64_FEATURE_1_AND, its size, BTI, padding */
  .popsection
#endif
