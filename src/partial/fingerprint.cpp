#include "fingerprint.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <warpfold/partial/bytes.hpp>

#include "interpreter/interpreter.hpp"

namespace warpfold::detail::runtime {
namespace {

template <class T>
uint32_t hash_of(const std::vector<T>& values) {
  return checksum(values.data(), values.size() * sizeof(T));
}

/// Hashes the operator's results for `count` pairs of operands. `operand(field, k)` gives a field of pair `k` as a
/// double. The right operand's fields are numbered after the left operand's.
template <class Operand>
uint32_t hash_results(const fold_part& part, const uint64_t* constants, int count, const Operand& operand) {
  scalars operands = part.accumulator.field_types();
  operands.resize(2 * operands.size());
  std::copy_n(operands.begin(), operands.size() / 2, operands.begin() + (std::ssize(operands) / 2));

  std::vector<double> probes(count * operands.size());
  column_list columns;
  for (int field = 0; field < std::ssize(operands); ++field) {
    for (int k = 0; k < count; ++k) probes[(field * count) + k] = operand(field, k);
    columns.push_back({reinterpret_cast<char*>(&probes[field * count]), sizeof(double)});
  }
  interpreter narrowing(conversion(scalars(operands.size(), WF_FLOAT64), operands));
  interpreter joining(part.steps, constants);
  interpreter widening(conversion(part.steps.result_types(), scalars(operands.size() / 2, WF_COMPLEX128)));
  std::vector<double> results;
  for (const column& field :
       widening.results(count, count, joining.results(count, count, narrowing.results(count, count, columns)))) {
    for (const double value : std::span(reinterpret_cast<const double*>(field.data), 2 * count))
      results.push_back(std::isnan(value) ? detail::bit_cast<double>(~uint64_t{0}) : value);
  }
  return hash_of(results);
}

template <class To>
To constant_as(const wf_step& step, const uint64_t* constants) {
  return with_scalar(step.type, [&]<class T>(type_is<T> /*constant*/) {
    if constexpr (complex_number<T>) return To{};
    else return detail::convert<To>(from_bytes<T>(&constants[step.operands[0]]));
  });
}

/// A function's comparisons, minima and maxima that depend on a constant.
class decisions {
 public:
  decisions(const function& code, const uint64_t* constants) {
    std::vector<expression> all;
    all.reserve(code.steps.size());
    for (const wf_step& step : code.steps) all.push_back(expression_of(step, all, constants));
    std::vector<bool> is_compared(all.size());
    for (auto number = std::ssize(all) - 1; number >= 0; --number) {
      const wf_step& step = code.steps[number];
      const bool decides = all[number].has_constant && is_decision(step);
      if (decides) hashes.insert(all[number].hash);
      if (!decides && !is_compared[number]) continue;
      for (const int operand : operands_of(step)) is_compared[operand] = true;
      if (step.opcode != WF_CONSTANT) continue;
      if (const auto value = constant_as<double>(step, constants); std::isfinite(value))
        values.insert({value - 1, value + 0.0, value + 1});
    }
  }

  std::set<uint32_t> hashes;  // Of their expressions.
  std::set<double> values;    // Their constants, and each constant plus and minus 1.

 private:
  struct expression {
    uint32_t hash;
    bool has_constant;
  };

  static std::span<const int> operands_of(const wf_step& step) {
    return {step.operands, static_cast<size_t>(facts_about(step.opcode).operands)};
  }

  static bool is_among(wf_opcode opcode, std::initializer_list<wf_opcode> list) {
    return std::ranges::find(list, opcode) != list.end();
  }

  static bool is_decision(const wf_step& step) {
    return is_among(step.opcode, {WF_LESSER, WF_GREATER, WF_IS_LESS, WF_IS_AT_MOST, WF_IS_EQUAL}) ||
           (step.opcode == WF_CONVERT && step.type == WF_BOOL);
  }

  /// An expression's hash ignores the steps' numbers and types, and the order of operands that commute.
  static expression expression_of(const wf_step& step, const std::vector<expression>& earlier,
                                  const uint64_t* constants) {
    if (step.opcode == WF_CONVERT && step.type != WF_BOOL) return earlier[step.operands[0]];
    std::vector<uint64_t> words;
    bool has_constant = step.opcode == WF_CONSTANT;
    if (step.opcode == WF_ARGUMENT) words = {static_cast<uint64_t>(step.operands[0])};
    if (step.opcode == WF_CONSTANT) {
      words = {detail::bit_cast<uint64_t>(constant_as<double>(step, constants)), constant_as<uint64_t>(step, constants),
               static_cast<uint64_t>(constant_as<int64_t>(step, constants))};
    }
    for (const int operand : operands_of(step)) {
      words.push_back(earlier[operand].hash);
      has_constant |= earlier[operand].has_constant;
    }
    if (is_among(step.opcode, {WF_ADD, WF_MULTIPLY, WF_LESSER, WF_GREATER, WF_IS_EQUAL, WF_AND, WF_OR, WF_XOR}))
      std::ranges::sort(words);
    words.push_back(step.opcode);
    return {hash_of(words), has_constant};
  }
};

}  // namespace

uint32_t version_1_fingerprint(const fold_part& part, const uint64_t* constants) {
  return hash_results(part, constants, 512, [](int field, int k) {
    return std::ldexp((((7 * k) + (13 * field)) % 23) - 5, k < 32 ? (k % 4) - 2 : ((k - 32) / 2) - 120);
  });
}

uint32_t fingerprint(const fold_part& part, const uint64_t* constants) {
  const decisions found(part.steps, constants);
  std::vector<double> values = {0,
                                -0.0,
                                1,
                                -1,
                                2,
                                3,
                                -7,
                                0.1,
                                255,
                                65537,
                                -1e9 - 7,
                                0x1p53 - 1,
                                1e300,
                                -1e300,
                                highest<double>(),
                                lowest<double>(),
                                not_a_number<double>()};
  values.insert(values.end(), found.values.begin(), found.values.end());
  const auto drawn = [&](int field, int k) {
    uint64_t word = (static_cast<uint64_t>(field) << 32) + k;
    for (int round = 0; round < 2; ++round) word = ((word ^ (word >> 29)) + 1) * 0xd1342543de82ef95ULL;
    return values[(word >> 32) % values.size()];
  };
  std::vector<uint32_t> all(found.hashes.begin(), found.hashes.end());
  all.push_back(version_1_fingerprint(part, constants));
  all.push_back(hash_results(part, constants, 1024, drawn));
  return hash_of(all);
}

}  // namespace warpfold::detail::runtime
