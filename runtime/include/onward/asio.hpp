#pragma once

// Onward's operations as Asio's. This is the only header that needs (standalone) Asio.

#include <utility>  // Asio 1.22 uses std::exchange without it.
// Asio 1.22 does not know that Clang has coroutines with libstdc++.
#if defined(__clang__) && defined(__cpp_impl_coroutine) && !defined(ASIO_HAS_CO_AWAIT)
#define ASIO_HAS_CO_AWAIT 1
#define ASIO_HAS_STD_COROUTINE 1
#endif

#include <asio/any_io_executor.hpp>
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/async_result.hpp>
#include <asio/cancellation_type.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <memory>
#include <system_error>
#include <type_traits>

#include <onward/detail/loop_link.hpp>
#include <onward/task.hpp>

namespace onward {

/// Drives Onward from an Asio executor that runs one handler at a time, such as an io_context with
/// one thread. It keeps that busy only while it has operations, and sleeps in it when they are
/// idle. Destroy it before the job and the io_context; that cancels its operations unannounced.
class asio_driver {
 public:
  explicit asio_driver(const asio::any_io_executor& executor)
      : loop_(std::make_shared<loop>(executor)) {}
  ~asio_driver() { loop_->close(); }
  asio_driver(const asio_driver&) = delete;
  asio_driver& operator=(const asio_driver&) = delete;

  /// Runs an operation or task, and completes with void(std::error_code), or with
  /// void(std::error_code, T) if it has a result; after a failure that is T{}. Every kind of
  /// per-operation cancellation calls cancel(). While the executor runs, call this only from its
  /// handlers, also with use_future: another thread must post the call.
  template <awaitable Operation, class Token>
  requires(!std::is_reference_v<Operation>) auto async(Operation&& op, Token&& token) {
    using value = result_of<Operation>;
    return asio::async_initiate<Token, typename signature<value>::type>(
        [owner = loop_](auto handler, Operation work) {
          using node = bound_call<Operation, decltype(handler)>;
          owner->begin(*new node(*owner, std::move(work), std::move(handler)));
        },
        token, std::forward<Operation>(op));
  }

 private:
  template <class T, bool = std::is_void_v<T>>
  struct signature {
    using type = void(std::error_code, T);
  };
  template <class T>
  struct signature<T, true> {
    using type = void(std::error_code);
  };

  struct call : detail::list_hook {
    virtual ~call() = default;
    virtual void start() noexcept = 0;
  };

  /// Shared with the handlers that it has queued, which may outlive the driver.
  class loop : public std::enable_shared_from_this<loop> {
   public:
    explicit loop(const asio::any_io_executor& executor) : bell_(executor, link_->descriptor()) {}

    asio::any_io_executor executor() { return bell_.get_executor(); }

    void begin(call& started) {
      calls_.push_back(started);
      started.start();
      if (!std::exchange(turning_, true)) post_turn();
    }
    void end(call& finished) noexcept {
      finished.unlink();
      delete &finished;
    }
    void close() noexcept {
      while (!calls_.empty()) end(calls_.front());
      bell_.release();
      link_.reset();
    }

   private:
    void post_turn() {
      asio::post(executor(), [self = shared_from_this()] { self->turn(); });
    }
    void turn() {
      const bool idle = !calls_.empty() && link_->poll_or_arm();
      turning_ = !calls_.empty();
      if (!turning_) return;
      if (!idle) return post_turn();
      bell_.async_wait(asio::posix::descriptor_base::wait_read,
                       [self = shared_from_this()](std::error_code) { self->turn(); });
    }

    std::unique_ptr<detail::loop_link> link_ = std::make_unique<detail::loop_link>();
    asio::posix::stream_descriptor bell_;  // Borrows the link's descriptor.
    detail::list<call> calls_;
    bool turning_ = false;
  };

  template <class Operation, class Handler>
  class bound_call final : public call {
   public:
    bound_call(loop& owner, Operation op, Handler handler)
        : loop_(owner),
          handler_(std::move(handler)),
          slot_(asio::get_associated_cancellation_slot(handler_)),
          work_(asio::make_work_guard(handler_, owner.executor())),
          op_(std::move(op)) {}
    ~bound_call() override {
      if (slot_.is_connected()) slot_.clear();
    }

    void start() noexcept override {
      if (slot_.is_connected()) slot_.assign([this](asio::cancellation_type) { op_.cancel(); });
      if (!op_.started()) op_.start();
      if (!op_.notify(&finish, this)) finish(this);
    }

   private:
    static void finish(void* context) noexcept {
      auto& self = *static_cast<bound_call*>(context);
      const auto work = std::move(self.work_);
      auto completion = self.bind_result();
      self.loop_.end(self);
      asio::post(work.get_executor(), std::move(completion));
    }

    auto bind_result() {
      using value = result_of<Operation>;
      const std::error_code code = op_.error_code();
      if constexpr (std::is_void_v<value>) {
        return [handler = std::move(handler_), code]() mutable { std::move(handler)(code); };
      } else {
        return [handler = std::move(handler_), code,
                given = code ? value{} : op_.await_resume()]() mutable {
          std::move(handler)(code, std::move(given));
        };
      }
    }

    loop& loop_;
    Handler handler_;
    asio::associated_cancellation_slot_t<Handler> slot_;
    asio::executor_work_guard<asio::associated_executor_t<Handler, asio::any_io_executor>> work_;
    Operation op_;
  };

  std::shared_ptr<loop> loop_;
};

}  // namespace onward
