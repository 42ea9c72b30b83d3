#include "agent.hpp"
#include "engines.hpp"
#include "failure.hpp"
#include "link.hpp"
#include "signal_queue.hpp"

namespace onward::mpiexec {
namespace {

std::string take_ticket(const words& arguments) {
  if (arguments.back().starts_with(ticket_flag)) {
    return arguments.back().substr(std::strlen(ticket_flag));
  }
  std::string text = variable(ticket_variable);
  ::unsetenv(ticket_variable);
  if (!text.empty()) return text;
  for (char c = 0; ::read(STDIN_FILENO, &c, 1) == 1 && c != '\n' && c != '\r';) text += c;
  return text;
}

}  // namespace

int run_remote_agent(const words& arguments) {
  // Agents that one command starts are numbered by a variable of their engine's.
  const int first = to_int(arguments.at(1)).value_or(0);
  const int offset = arguments.size() > 2 ? to_int(variable(arguments[2].c_str())).value_or(0) : 0;
  const std::string text = take_ticket(arguments);
  if (text.empty()) return no_ticket_status;
  host_link uplink = call_back(ticket::parse(text), first + offset);

  std::signal(SIGINT, SIG_DFL);  // A remote shell may have passed on that it ignores it.
  signal_queue signals;
  process_tree processes(signals.original_mask());
  agent self(processes, false);
  bool connected = true;
  const auto take_signals = [&] {
    while (const int number = signals.next()) {
      if (number == SIGCHLD) {
        while (const auto exited = processes.reap()) self.on_exit(*exited);
      } else if (number == SIGUSR1 || number == SIGUSR2 || number == SIGTSTP) {
        self.obey(orders::pass_signal{number});
      } else {
        uplink.send(report(reports::host_gone{"its agent got " + describe_signal(number)}));
        self.obey(orders::finish{number});
      }
    }
  };
  // The supervisor hangs up, so that no reset can overtake the last reports.
  while (connected || !self.is_done()) {
    poll_round round;
    self.watch(round, connected && uplink.unsent() > std::size_t{1} << 20);
    uplink.watch(round);
    round.watch(signals.descriptor(), POLLIN, take_signals);
    round.run();
    while (const auto what = uplink.receive<order>()) self.obey(*what);
    for (report& each : self.take_reports()) uplink.send(std::move(each));
    if (!uplink.fault().empty() && std::exchange(connected, false)) {
      self.obey(orders::hold_output{false});
      self.obey(orders::finish{SIGTERM});
    }
  }
  return 0;
}

}  // namespace onward::mpiexec
