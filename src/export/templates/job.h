// A kernel needs only some of these.
#define JOB_HELPER static inline __attribute__((unused))

// One call. A build's function is passed over twice: first to plan, which runs none of its steps, and then to run.
typedef struct {
  void* stream;
  char* workspace;
  size_t reserved;
  // It was asked only to prepare.
  bool preparing;
  bool running;
  // A size is one that the build cannot take, or a calculation with it has no result.
  bool unfit;
  int status;
  bool has_zero_axis;
  // No output has an element.
  bool is_empty;
  // What the build needs of each pointer, in bytes.
  int alignment;
} Job;

JOB_HELPER bool job_requires(Job* job, bool condition) {
  if (!condition) job->unfit = true;
  return !job->unfit;
}

JOB_HELPER bool job_is_well(const Job* job) { return job->status == HONE_OK && !job->unfit; }

JOB_HELPER int64_t job_min(int64_t a, int64_t b) { return a < b ? a : b; }

JOB_HELPER int64_t job_max(int64_t a, int64_t b) { return a < b ? b : a; }

JOB_HELPER int64_t job_multiply(Job* job, int64_t a, int64_t b) {
  return job_requires(job, fabs((double)a * (double)b) < 9.2e18) ? a * b : 0;
}

JOB_HELPER int64_t job_divide(Job* job, int64_t a, int64_t b) { return job_requires(job, b != 0) ? a / b : 0; }

JOB_HELPER int64_t job_remainder(Job* job, int64_t a, int64_t b) { return job_requires(job, b != 0) ? a % b : 0; }

JOB_HELPER int64_t job_cdiv(Job* job, int64_t a, int64_t b) {
  return job_requires(job, b != 0) ? a / b + (a % b != 0 && (a < 0) == (b < 0)) : 0;
}

JOB_HELPER int64_t job_shift_left(Job* job, int64_t a, int64_t b) {
  return job_requires(job, b >= 0 && b < 63) ? job_multiply(job, a, (int64_t)1 << b) : 0;
}

JOB_HELPER int64_t job_shift_right(Job* job, int64_t a, int64_t b) {
  return job_requires(job, b >= 0 && b < 64) ? a >> b : 0;
}

JOB_HELPER int64_t job_log2(Job* job, int64_t a) {
  int64_t log = 0;
  for (job_requires(job, a > 0); a > 1; a /= 2) ++log;
  return log;
}

// The value of a finite number in a narrow floating-point format.
JOB_HELPER double job_decode(unsigned bits, int exponent_bits, int fraction_bits) {
  const int exponent = (int)(bits >> fraction_bits) & ((1 << exponent_bits) - 1);
  const int digits = ((int)bits & ((1 << fraction_bits) - 1)) + (exponent > 0 ? 1 << fraction_bits : 0);
  const double size = ldexp(digits, (exponent > 0 ? exponent : 1) + 1 - (1 << (exponent_bits - 1)) - fraction_bits);
  return bits >> (exponent_bits + fraction_bits) != 0 ? -size : size;
}

// The bytes of a buffer, with one more dimension.
JOB_HELPER int64_t job_extend(Job* job, int64_t bytes, int64_t extent) {
  bytes = job_multiply(job, bytes, job_max(extent, 0));
  return job_requires(job, bytes < (int64_t)1 << 56) ? bytes : 0;
}

// While a call is planned, there may be no buffer.
JOB_HELPER void* job_offset(void* buffer, int64_t bytes) { return buffer != NULL ? (char*)buffer + bytes : NULL; }

// The next part of the workspace.
JOB_HELPER void* job_reserve(Job* job, int64_t bytes) {
  char* const part = job->running && job->workspace != NULL ? job->workspace + job->reserved : NULL;
  job->reserved += (size_t)(job_max(bytes, 1) + HONE_ALIGNMENT - 1) / HONE_ALIGNMENT * HONE_ALIGNMENT;
  return part;
}
