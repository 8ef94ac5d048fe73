// The shortest kernel.
//
// hone: define WORK = 1
// hone: entry nothing()
void nothing() {}
