#include "backends/cpu/isa.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "backends/cpu/matrix_choice.hpp"
#include "core/errors.hpp"

namespace dunnock::cpu {
namespace {

const IsaTarget& preferred_target(Isa isa) {
  // The first needs nothing.
  return **std::find_if(targets::kAll.rbegin(), targets::kAll.rend(),
                        [&](const IsaTarget* target) { return isa.has(target->needs); });
}

/// What of `isa` the target can use.
Isa capped(Isa isa, const IsaTarget& target) {
  return isa.within(target.needs.with(target.extras));
}

const IsaTarget& target_named(std::string_view name) {
  const auto* found = std::ranges::find(targets::kAll, name, &IsaTarget::name);
  if (found != targets::kAll.end()) return **found;
  std::string names;
  for (const IsaTarget* target : targets::kAll) names += text(" {}", target->name);
  fail(ErrorKind::InvalidArgument, "DUNNOCK_ISA is \"{}\", but must be one of:{}", name, names);
}

}  // namespace

std::string_view to_string(Isa isa) { return preferred_target(isa).name; }

std::vector<Isa> supported_isas() {
  const Isa features = platform::processor_features();
  std::vector<Isa> isas;
  for (const IsaTarget* target : targets::kAll) {
    if (features.has(target->needs)) isas.push_back(capped(features, *target));
  }
  return isas;
}

Isa default_isa() {
  Isa isa = platform::processor_features();
  const char* cap = std::getenv("DUNNOCK_ISA");
  if (cap != nullptr && *cap != '\0') isa = capped(isa, target_named(cap));
  // Packed weights are cached under the target's name, so nothing else may sway a choice.
  return capped(isa, preferred_target(isa));
}

bool has_half_arithmetic(Isa isa) {
  return std::ranges::count(matrix_kernels(isa), ActivationFormat::Float16,
                            &MatrixKernel::activations) > 0;
}

}  // namespace dunnock::cpu
