#include "binding.hpp"

#include <fmt/format.h>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

// A core or a thread serves one rank. Larger objects are for sharing.
bool is_exclusive(level depth) { return depth <= level::core; }

bool overlap(const cpu_list& few, const cpu_list& sorted) {
  return std::ranges::any_of(few, [&](int cpu) { return std::ranges::binary_search(sorted, cpu); });
}

void add_cpus(cpu_list& to, const cpu_list& more) { to.insert(to.end(), more.begin(), more.end()); }

// Each run of `size` objects as one. The last may be shorter.
std::vector<cpu_list> in_groups(const std::vector<cpu_list>& objects, int size) {
  std::vector<cpu_list> groups((objects.size() + size - 1) / size);
  for (std::size_t i = 0; i < objects.size(); ++i) add_cpus(groups[i / size], objects[i]);
  for (cpu_list& cpus : groups) std::ranges::sort(cpus);
  return groups;
}

// Ranks that are mapped to an object are bound to it, unless the user says otherwise.
binding binding_for(const layout& wanted) {
  const mapping map = wanted.map.value_or(mapping{});
  binding how = wanted.bind.value_or(map.object != level::host
                                         ? binding{binding::way::objects, map.object, map.group}
                                         : binding{});
  if (how.to == binding::way::none || how.to == binding::way::lists) return how;
  if (wanted.cpus_per_rank.value_or(0) > 0) {
    return {binding::way::objects, cpu_level(wanted), *wanted.cpus_per_rank, {}, how.may_overload};
  }
  if (how.to == binding::way::share && wanted.cpu_set) how.to = binding::way::all;
  return how;
}

// The objects to deal ranks out to. Ranks that are bound to cores simply take the next free ones.
level region_level(const layout& wanted, const binding& how) {
  const mapping map = wanted.map.value_or(mapping{});
  if (how.to != binding::way::objects || map.group > 1) return map.object;
  if (!wanted.map) return is_exclusive(how.object) || how.count > 1 ? level::host : how.object;
  const bool dense = map.object == how.object && is_exclusive(how.object);
  return dense || (is_exclusive(map.object) && how.count > 1) ? level::host : map.object;
}

}  // namespace

level cpu_level(const layout& wanted) {
  const bool by_thread = (wanted.map && wanted.map->object == level::thread) ||
                         (wanted.bind && wanted.bind->object == level::thread);
  return wanted.threads_are_cpus.value_or(by_thread) ? level::thread : level::core;
}

topology host_binder::part_for(const layout& wanted) {
  if (!wanted.cpu_set) return host_;
  const std::vector<cpu_list>& units = host_.at(cpu_level(wanted));
  cpu_list kept;
  for (const int number : *wanted.cpu_set) {
    if (number < std::ssize(units)) add_cpus(kept, units[number]);
  }
  const std::string lack = fmt::format("{} has only the CPUs 0-{} of the list {}", name_,
                                       units.size() - 1, describe_cpus(*wanted.cpu_set));
  if (kept.empty()) throw failure(lack + "; list some of those");
  if (std::ranges::max(*wanted.cpu_set) >= std::ssize(units)) notes_.insert(lack);
  return host_.restricted_to(kept);
}

int host_binder::capacity(const layout& wanted, int width, level within) {
  const topology part = part_for(wanted);
  int ranks = 0;
  for (const cpu_list& region : part.at(within)) {
    const auto is_inside = [&](const cpu_list& unit) { return overlap(unit, region); };
    ranks += static_cast<int>(std::ranges::count_if(part.at(cpu_level(wanted)), is_inside)) / width;
  }
  return ranks;
}

int host_binder::load_of(const cpu_list& object, level depth) const {
  const auto at = [this](level where, int cpu) {
    const auto found = loads_.find({where, cpu});
    return found != loads_.end() ? found->second : 0;
  };
  if (!is_exclusive(depth)) return at(depth, object.front());
  int most = 0;
  for (const int cpu : object) most = std::max(most, at(level::thread, cpu));
  return most;
}

// At most how.count of them.
std::vector<const cpu_list*> host_binder::least_used(const topology& part, const cpu_list& region,
                                                     const binding& how) const {
  std::vector<std::pair<int, const cpu_list*>> candidates;
  for (const cpu_list& object : part.at(how.object)) {
    if (!overlap(object, region)) continue;
    // A larger object is filled, a rank to a core, before the next is begun.
    const bool fills = !is_exclusive(how.object) && how.count == 1 && !how.is_domain;
    const int cores = static_cast<int>(object.size() / part.at(level::core)[0].size());
    candidates.emplace_back(load_of(object, how.object) / (fills ? std::max(cores, 1) : 1),
                            &object);
  }
  const auto count = std::min<std::ptrdiff_t>(how.count, std::ssize(candidates));
  std::ranges::partial_sort(candidates, candidates.begin() + count);
  std::vector<const cpu_list*> chosen(count);
  for (std::ptrdiff_t i = 0; i < count; ++i) chosen[i] = candidates[i].second;
  return chosen;
}

bool host_binder::has_room(const topology& part, const cpu_list& region, const binding& how) const {
  if (how.to != binding::way::objects || !is_exclusive(how.object)) return true;
  const auto chosen = least_used(part, region, how);
  return std::ssize(chosen) == how.count && load_of(*chosen.back(), how.object) == 0;
}

// Empty if the rank does not fit.
cpu_list host_binder::claim(const topology& part, const cpu_list& region, const binding& how) {
  if (!how.may_overload && !has_room(part, region, how)) return {};
  // A rank's cores stay within one package, if any has room.
  const auto& packages = part.at(level::package);
  const auto whole =
      region == part.at(level::host)[0] && is_exclusive(how.object) && how.count > 1
          ? std::ranges::find_if(packages, [&](auto& p) { return has_room(part, p, how); })
          : packages.end();
  cpu_list cpus;
  for (const cpu_list* object : least_used(part, whole != packages.end() ? *whole : region, how)) {
    add_cpus(cpus, *object);
    if (!is_exclusive(how.object)) ++loads_[{how.object, object->front()}];
  }
  for (const int cpu : cpus) loads_[{level::thread, cpu}] += is_exclusive(how.object) ? 1 : 0;
  return cpus;
}

std::vector<int> host_binder::add(const layout& wanted, int count) {
  const topology part = part_for(wanted);
  binding how = binding_for(wanted);
  if (wanted.follows_cpu_set.value_or(false) && wanted.cpu_set && how.to != binding::way::none) {
    const std::vector<cpu_list>& units = host_.at(cpu_level(wanted));
    how.to = binding::way::lists;
    for (const int number : *wanted.cpu_set) {
      if (number < std::ssize(units)) how.lists.push_back(units[number]);
    }
  }
  const level depth = region_level(wanted, how);
  const mapping map = wanted.map.value_or(mapping{});
  const std::vector<cpu_list> regions = in_groups(part.at(depth), map.group);
  const std::size_t first = cpus_.size();

  std::size_t& next_list = list_turns_[how.lists];
  std::vector<int> objects;
  bool fits = true;
  for (int k = 0; k < count; ++k) {
    std::size_t region = 0;
    if (map.by == mapping::way::pattern && depth == map.object) {
      region = k / map.per_object % regions.size();
    } else {
      std::size_t tries = 0;
      do {
        region = turns_[depth]++ % regions.size();
      } while (fits && ++tries < regions.size() && !has_room(part, regions[region], how));
    }
    objects.push_back(static_cast<int>(region));

    if (how.to == binding::way::share) sharers_.emplace_back(region, cpus_.size());
    cpu_list& cpus = cpus_.emplace_back();
    if (how.to == binding::way::all) cpus = part.at(level::host)[0];
    if (how.to == binding::way::lists) cpus = how.lists[next_list++ % how.lists.size()];
    if (how.to == binding::way::objects && fits) {
      cpus = claim(part, regions[region], how);
      fits = !cpus.empty();
    }
  }
  if (!fits) {
    std::fill(cpus_.begin() + first, cpus_.end(),
              wanted.cpu_set ? part.at(level::host)[0] : cpu_list{});
    notes_.insert(
        fmt::format("{} has too few free {} to bind {} ranks to {} each, so they share {}", name_,
                    how.object == level::core ? "cores" : "hardware threads", count, how.count,
                    wanted.cpu_set ? "the listed CPUs" : "all its CPUs"));
  }
  return objects;
}

void host_binder::add(const layout& wanted, const std::vector<core_range>& cores) {
  cpu_list& cpus = cpus_.emplace_back();
  if (wanted.bind && wanted.bind->to == binding::way::none) return;
  const level unit = cpu_level(wanted);
  for (const core_range& range : cores) {
    const auto& packages = host_.at(level::package);
    if (range.package >= std::ssize(packages)) {
      throw failure(fmt::format("the rank file names socket {} of {}, whose last is {}",
                                range.package, name_, packages.size() - 1));
    }
    const std::vector<cpu_list> units =
        (range.package < 0 ? host_ : host_.restricted_to(packages[range.package])).at(unit);
    for (const int number : range.cores) {
      if (number >= std::ssize(units)) {
        throw failure(fmt::format("the rank file names core {} of {}, whose last there is {}",
                                  number, name_, units.size() - 1));
      }
      add_cpus(cpus, units[number]);
    }
    for (std::size_t i = 0; range.cores.empty() && i < units.size(); ++i) add_cpus(cpus, units[i]);
  }
}

// No rank competes with another, and spare cores go to each rank's progress thread and to the
// program's own threads.
void host_binder::share_out() {
  std::ranges::sort(sharers_);
  std::vector<cpu_list> cores = host_.at(level::core);
  std::erase_if(cores, [this](const cpu_list& core) { return load_of(core, level::core) > 0; });
  for (std::size_t i = 0; i < sharers_.size(); ++i) {
    const std::size_t first = i * cores.size() / sharers_.size();
    for (std::size_t k = 0; k < cores.size() / sharers_.size(); ++k) {
      add_cpus(cpus_[sharers_[i].second], cores[first + k]);
    }
  }
}

void host_binder::finish(words& notes) {
  share_out();
  for (cpu_list& cpus : cpus_) std::ranges::sort(cpus);
  notes.insert(notes.end(), notes_.begin(), notes_.end());
}

}  // namespace onward::mpiexec
