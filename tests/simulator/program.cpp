#include "simulator/program.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace onward::simulator {
namespace {

/// Writes all scripts at once, in one order of events. A rank only ever waits for an operation
/// whose other side comes earlier in that order, which is why the program can finish.
class author {
 public:
  author(dice& choose, const program_options& options)
      : choose_(choose), options_(options), waitable_(options.ranks) {
    written_.scripts.resize(options.ranks);
    std::vector<int> members(options.ranks);
    std::iota(members.begin(), members.end(), 0);
    written_.groups.push_back(members);
    choose.shuffle(members);
    members.resize(choose.between((options.ranks + 1) / 2, options.ranks));
    written_.groups.push_back(members);
  }

  program write() && {
    for (int event = 0; event < options_.length; ++event) {
      if (choose_.percent(options_.collective_chance)) {
        add_collective();
      } else {
        add_messages();
      }
      while (choose_.percent(45)) add_wait(choose_.below(options_.ranks));
    }
    for (int rank = 0; rank < options_.ranks; ++rank) {
      append(rank, {.what = action::wait_all, .targets = waitable_[rank]});
    }
    return std::move(written_);
  }

 private:
  std::size_t append(int rank, instruction next) {
    written_.scripts[rank].push_back(std::move(next));
    return written_.scripts[rank].size() - 1;
  }
  void start(int rank, const instruction& next) {
    const std::size_t index = append(rank, next);
    waitable_[rank].push_back(index);
    const bool can_cancel = next.what == action::send || next.what == action::receive;
    if (can_cancel && choose_.percent(options_.cancel_chance))
      cancellable_.emplace_back(rank, index);
  }
  bool errs() { return choose_.percent(options_.mistake_chance); }

  std::size_t any_size() {
    const std::size_t bound = choose_.one_of<std::size_t>({0, 8, 8, 70, options_.large_size});
    return choose_.below(bound + 1);
  }

  /// A run of messages between one pair, with distinct tags, received in any order.
  void add_messages() {
    const int group = choose_.below(2);
    const std::vector<int>& members = written_.groups[group];
    const int from = choose_.below(static_cast<int>(members.size()));
    const int to = choose_.below(static_cast<int>(members.size()));

    std::vector<int> tags = {0, 1, 2, 3};
    choose_.shuffle(tags);
    tags.resize(choose_.one_of({1, 1, 1, 2, 4}));
    std::vector<instruction> receives;
    for (const int tag : tags) {
      const instruction send{action::send,
                             group,
                             to,
                             tag,
                             any_size(),
                             choose_.one_of({completion::committed, completion::committed,
                                             completion::delivered, completion::matched}),
                             choose_.percent(20)};
      if (!errs()) start(members[from], send);
      if (choose_.percent(10)) append(members[from], {.what = action::compute});
      if (!errs()) receives.push_back(receive_for(send, from));
    }
    choose_.shuffle(receives);
    for (instruction& receive : receives) add_receive(members[to], receive);
    add_cancels();
  }

  instruction receive_for(const instruction& send, int from) {
    instruction receive{action::receive, send.group, from, send.tag, send.size};
    receive.size = choose_.percent(8) ? any_size() : send.size + choose_.below(3);
    receive.strided = choose_.percent(20);
    if (choose_.percent(options_.wildcard_chance)) receive.peer = any_source;
    if (choose_.percent(options_.wildcard_chance)) receive.tag = any_tag;
    if (errs()) receive.tag = 9;
    return receive;
  }

  void add_receive(int rank, instruction receive) {
    if (choose_.percent(10)) {
      instruction look = receive;
      look.what = choose_.one_of({action::peek, action::claim_and_return});
      append(rank, look);
    }
    if (choose_.percent(8)) receive.what = action::claim_and_receive;
    start(rank, receive);
  }

  /// Some come at once and some later, so that they meet every step of the protocol.
  void add_cancels() {
    std::erase_if(cancellable_, [&](const std::pair<int, std::size_t>& target) {
      if (choose_.percent(50)) return false;
      append(target.first, {.what = action::cancel, .targets = {target.second}});
      return true;
    });
  }

  void add_collective() {
    const int group = choose_.below(2);
    const std::vector<int>& members = written_.groups[group];
    const auto any_call = [&] {
      const action what =
          choose_.one_of({action::barrier, action::broadcast, action::allreduce, action::alltoall});
      return instruction{what, group, choose_.below(static_cast<int>(members.size())), 0,
                         any_size()};
    };
    const instruction agreed = any_call();
    for (const int rank : members) {
      if (!errs()) start(rank, errs() ? any_call() : agreed);
    }
  }

  void add_wait(int rank) {
    std::vector<std::size_t>& open = waitable_[rank];
    if (open.empty()) return;
    choose_.shuffle(open);
    const std::size_t count = 1 + choose_.below(std::min<std::size_t>(open.size(), 3));
    const bool all = choose_.percent(75);
    append(rank, {.what = all ? action::wait_all : action::wait_any,
                  .targets = {open.end() - static_cast<std::ptrdiff_t>(count), open.end()}});
    if (all) open.resize(open.size() - count);
    if (choose_.percent(25)) {
      append(rank, {.what = choose_.one_of({action::freeze, action::freeze, action::compute})});
    }
  }

  dice& choose_;
  const program_options& options_;
  program written_;
  std::vector<std::vector<std::size_t>> waitable_;  // For each rank.
  std::vector<std::pair<int, std::size_t>> cancellable_;
};

}  // namespace

program program::random(dice& choose, const program_options& options) {
  return author(choose, options).write();
}

std::string program::listing() const {
  constexpr std::array names = {"send",
                                "receive",
                                "barrier",
                                "broadcast",
                                "allreduce",
                                "alltoall",
                                "peek",
                                "claim_and_return",
                                "claim_and_receive",
                                "cancel",
                                "wait_all",
                                "wait_any",
                                "compute",
                                "freeze"};
  static_assert(names.size() == static_cast<std::size_t>(action::freeze) + 1);
  using std::to_string;

  std::string text = "group 1:";
  for (const int member : groups.back()) text += ' ' + to_string(member);
  for (int rank = 0; rank < ranks(); ++rank) {
    text += "\nrank " + to_string(rank) + ':';
    for (std::size_t index = 0; const instruction& i : scripts[rank]) {
      text += "\n  " + to_string(index++) + ' ' + names.at(static_cast<std::size_t>(i.what));
      if (i.what < action::cancel) {
        text += " group " + to_string(i.group) + " peer " + to_string(i.peer) + " tag " +
                to_string(i.tag) + " size " + to_string(i.size);
      }
      if (i.what == action::send) text += " level " + to_string(static_cast<int>(i.level));
      for (const std::size_t target : i.targets) text += ' ' + to_string(target);
    }
  }
  return text + '\n';
}

}  // namespace onward::simulator
