#pragma once

namespace onward::detail {

/// A member's place in one intrusive list. It can leave without knowing which list that is.
struct list_hook {
  list_hook* next = nullptr;
  list_hook* prev = nullptr;

  [[nodiscard]] bool linked() const noexcept { return next != nullptr; }
  void unlink() noexcept {
    prev->next = next;
    next->prev = prev;
    next = nullptr;
  }
};

/// A circular list of objects that derive from list_hook. It owns nothing and never allocates.
template <class T>
class list {
 public:
  class iterator {
   public:
    explicit iterator(list_hook* at) noexcept : at_(at) {}
    T& operator*() const noexcept { return *static_cast<T*>(at_); }
    iterator& operator++() noexcept {
      at_ = at_->next;
      return *this;
    }
    bool operator==(const iterator&) const = default;

   private:
    friend class list;
    list_hook* at_;
  };

  list() noexcept = default;
  list(const list&) = delete;
  list& operator=(const list&) = delete;

  [[nodiscard]] bool empty() const noexcept { return head_.next == &head_; }
  [[nodiscard]] T& front() const noexcept { return *begin(); }
  [[nodiscard]] iterator begin() const noexcept { return iterator(head_.next); }
  [[nodiscard]] iterator end() const noexcept { return iterator(const_cast<list_hook*>(&head_)); }

  void push_back(T& item) noexcept { link_before(head_, item); }
  void insert(iterator before, T& item) noexcept { link_before(*before.at_, item); }
  T& pop_front() noexcept {
    T& item = front();
    head_.next->unlink();
    return item;
  }

 private:
  static void link_before(list_hook& at, list_hook& hook) noexcept {
    hook.next = &at;
    hook.prev = at.prev;
    at.prev->next = &hook;
    at.prev = &hook;
  }

  list_hook head_{&head_, &head_};
};

}  // namespace onward::detail
