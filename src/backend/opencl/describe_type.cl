// Describes the type `hone_asked` in the one thing that a driver reports without a launch: a required group size.
// Its x is the type's size, and its y is 1 for floating point, 2 for signed, 3 for unsigned and 4 for anything else.
// With HONE_AS_NUMBER, it compiles only for a number.
#if HONE_AS_NUMBER
#define HONE_KIND ((hone_asked)1 / 2 != 0 ? 1 : (hone_asked)-1 < 0 ? 2 : 3)
#else
#define HONE_KIND 4
#endif

enum { hone_kind = HONE_KIND };

__kernel __attribute__((reqd_work_group_size(sizeof(hone_asked), hone_kind, 1))) void hone_describe() {}
