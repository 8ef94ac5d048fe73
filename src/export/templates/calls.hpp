// A scalar in a narrow floating-point format. It goes to a parameter of its own size as its bits.
template <class Bits>
struct JobNarrow {
  Bits bits;
  double value;
};

template <class Parameter, class Value>
static Parameter job_pass(Job* job, Value value) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return (Parameter)value;
  } else if constexpr (std::is_floating_point_v<Parameter>) {
    return static_cast<Parameter>(value);
  } else {
    const auto passed = static_cast<Parameter>(value);
    job_requires(job, static_cast<Value>(passed) == value);
    return passed;
  }
}

template <class Parameter, class Bits>
static Parameter job_pass(Job* job, JobNarrow<Bits> number) {
  if constexpr (sizeof(Parameter) == sizeof(Bits)) {
    Parameter passed;
    memcpy(static_cast<void*>(&passed), &number.bits, sizeof passed);
    return passed;
  } else {
    return job_pass<Parameter>(job, number.value);
  }
}

// A struct, as the function that sets its members.
template <class Fill>
struct JobStruct {
  Fill fill;
};

template <class Fill>
static JobStruct<Fill> job_struct(Fill fill) {
  return {fill};
}

template <class Parameter, class Fill>
static Parameter job_pass(Job* /*job*/, JobStruct<Fill> given) {
  alignas(Parameter) char bytes[sizeof(Parameter)] = {};
  Parameter* const passed = static_cast<Parameter*>(static_cast<void*>(bytes));
  given.fill(*passed);
  return *passed;
}

template <class Member, class Value>
static void job_set(Job* job, Member& member, Value value) {
  auto passed = member;
  passed = job_pass<decltype(passed)>(job, value);
  memcpy((void*)&member, &passed, sizeof passed);
}

template <class Member, class Fill>
static void job_set(Job* /*job*/, Member& member, JobStruct<Fill> given) {
  given.fill(member);
}

template <class Result, class... Parameters, class... Values>
static void job_call(Job* job, Result (*function)(Parameters...), Values... values) {
  std::tuple<std::decay_t<Parameters>...> passed{job_pass<std::decay_t<Parameters>>(job, values)...};
  if (job_is_well(job)) std::apply(function, passed);
}
