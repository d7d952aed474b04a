// The fixed order down many adjacent lines at once, a line in each lane. The finished subtrees are kept in a stack that
// grows and shrinks as a binary counter does: level l holds a subtree of 2^l rows.
#pragma once

#include <warpfold/cpu/leaves/lane_forms.hpp>

namespace warpfold::detail {

/// Counts of rows are exact as floats up to here, and sums of exponents fit in 32 bits.
inline constexpr int64_t most_lane_rows = 1 << 20;

/// Asks for the cache line `items` past `place`, which need not lie in any array.
template <class T>
WARPFOLD_IN_LANES void prefetch_past(const T* place, int64_t items) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(place) + (items * sizeof(T))));
}

/// The same for `Count` consecutive cache lines.
template <int Count, class T>
WARPFOLD_IN_LANES void prefetch_lines(const T* place, int64_t items) {
  if constexpr (Count > 0) {
    prefetch_past(place, items);
    prefetch_lines<Count - 1>(place, items + (64 / sizeof(T)));
  }
}

template <floating T>
struct lane_stack {
  T* cells;
  int width;  // The number of lines, rounded up to whole vectors.
  int pitch;  // From one field to the next. A level's fields lie together.
  /// An item is absent if its bits, without the sign, exceed these.
  bits_t<T> last_present;
};

/// `count` rows, `step` items apart, that follow the `before` rows in the stack. Each has the stack's whole width.
template <floating T>
struct lane_rows {
  const T* first;
  int64_t step;
  int before, count;
  int64_t ahead = 0;  // If not 0, memory is fetched in its own order, so many items ahead.
};

/// The kernels of a form. If `Sparse`, items may be absent, and one more field counts those that are present.
template <class Form, bool Sparse, floating T, int Bytes>
class lane_kernels {
  using V = lanes<T, Bytes>;
  static constexpr int fields = Form::fields + (Sparse ? 1 : 0);

  struct state {
    lane_fields<V, Form::fields> own;
    V count;
  };

 public:
  WARPFOLD_IN_LANES static void push(const lane_stack<T> stack, const lane_rows<T> rows) {
    for (int done = 0; done < rows.count;) {
      if constexpr (fields == 1) {
        // So little work for each row is outweighed by the stack's own, unless there are many lines or many rows.
        if (stack.width <= 64 && (rows.before + done) % 32 == 0 && rows.count - done >= 32) {
          done += push_block<5>(stack, rows, done);
          continue;
        }
      }
      if ((rows.before + done) % 8 == 0 && rows.count - done >= 8) done += push_block<3>(stack, rows, done);
      else done += push_block<0>(stack, rows, done);
    }
  }

  /// Joins the subtrees of `rows` rows, and leaves the total in the place of the largest.
  WARPFOLD_IN_LANES static void collapse(const lane_stack<T> stack, int rows) {
    int right = __builtin_ctz(rows);
    for (int rest = rows & (rows - 1); rest != 0; rest &= rest - 1) {
      const int left = __builtin_ctz(rest);
      for (int line = 0; line < stack.width; line += V::count)
        store(stack, left, line, join(load(stack, left, line), load(stack, right, line), 1 << left, rows - rest));
      right = left;
    }
  }

  WARPFOLD_IN_LANES static state lift(const V& item, int row, [[maybe_unused]] bits_t<T> last_present) {
    if constexpr (Sparse) {
      using integers = typename V::integers;
      const auto size = detail::magnitude(item).template as<integers>();
      const integers limit = static_cast<typename integers::number>(last_present);
      return {detail::fields_if_less(limit, size, Form::template padding<V>(), Form::lift(item, row)),
              detail::if_less(limit, size, V(0), V(1))};
    } else {
      return {Form::lift(item, row), V(0)};
    }
  }

  WARPFOLD_IN_LANES static state join(const state& left, const state& right, int left_rows, int right_rows) {
    if constexpr (Sparse && requires { Form::join_counted(left.own, right.own, left.count, right.count); })
      return {Form::join_counted(left.own, right.own, left.count, right.count), left.count + right.count};
    else return {Form::join(left.own, right.own, left_rows, right_rows), left.count + right.count};
  }

  WARPFOLD_IN_LANES static T* place(const lane_stack<T>& stack, int level, int field, int line) {
    return stack.cells + (((int64_t{level} * fields) + field) * stack.pitch) + line;
  }

  /// It builds the state in one step. Fields that are assigned one by one go through memory, in pieces.
  template <class... Loaded>
  WARPFOLD_IN_LANES static state load(const lane_stack<T>& stack, int level, int line, const Loaded&... loaded) {
    constexpr int field = sizeof...(Loaded);
    if constexpr (field < Form::fields)
      return load(stack, level, line, loaded..., V::load(place(stack, level, field, line)));
    else return {{{loaded...}}, Sparse ? V::load(place(stack, level, field, line)) : V(0)};
  }

  template <int Field = 0>
  WARPFOLD_IN_LANES static void store(const lane_stack<T>& stack, int level, int line, const state& total) {
    if constexpr (Field < Form::fields) {
      total.own.at[Field].store(place(stack, level, Field, line));
      store<Field + 1>(stack, level, line, total);
    } else if constexpr (Sparse) {
      total.count.store(place(stack, level, Field, line));
    }
  }

 private:
  template <int Level>
  WARPFOLD_IN_LANES static int push_block(const lane_stack<T>& stack, const lane_rows<T>& rows, int done) {
    const int row = rows.before + done;
    const int top = Level + __builtin_ctz(~(row >> Level));
    const T* const first = rows.first + (done * rows.step);
    for (int line = 0; line < stack.width; line += V::count) {
      if (rows.ahead != 0) prefetch_lines<(Bytes << Level) / 64>(first, rows.ahead + (line << Level));
      state total = block<1 << Level>(stack, rows, first + line, row);
      for (int level = Level; level < top; ++level)
        total = join(load(stack, level, line), total, 1 << level, 1 << level);
      store(stack, top, line, total);
    }
    return 1 << Level;
  }

  template <int Rows>
  WARPFOLD_IN_LANES static state block(const lane_stack<T>& stack, const lane_rows<T>& rows, const T* first, int row) {
    if constexpr (Sparse && Form::any_order && Form::fields == 1 && Rows > 1) {
      if (stack.last_present == float_format<T>::infinity) {
        V opposite = highest<T>();
        const V least = least_number<Rows>(first, rows.step, opposite);
        return {{least}, detail::if_less(detail::negated(opposite), least, V(0), V(1))};
      }
    }
    return subtree<Rows>(stack, rows, first, row);
  }

  /// A quicker extreme if NaNs are what is absent, which `lesser` passes over. `opposite` takes in the negative of each
  /// number, and so tells an infinite extreme from none.
  template <int Rows>
  WARPFOLD_IN_LANES static V least_number(const T* first, int64_t step, V& opposite) {
    if constexpr (Rows == 1) {
      const V item = V::load(first);
      const V own = Form::lift(item, 0).at[0];
      V number;
      lane_steps<Bytes>::lesser(number, own, V(highest<T>()));
      lane_steps<Bytes>::lesser(opposite, same<Form, extreme_form<extreme::least>> ? detail::negated(item) : item,
                                opposite);
      return number;
    } else {
      const V left = least_number<Rows / 2>(first, step, opposite);
      return detail::least_of(left, least_number<Rows / 2>(first + (Rows / 2 * step), step, opposite));
    }
  }

  template <int Rows>
  WARPFOLD_IN_LANES static state subtree(const lane_stack<T>& stack, const lane_rows<T>& rows, const T* first,
                                         int row) {
    if constexpr (Rows == 1) {
      return lift(V::load(first), row, stack.last_present);
    } else {
      constexpr int half = Rows / 2;
      const state left = subtree<half>(stack, rows, first, row);
      return join(left, subtree<half>(stack, rows, first + (half * rows.step), row + half), half, half);
    }
  }
};

/// Pushes `rows`. If they are the last, it then collapses the stack.
template <class Form, bool Sparse>
struct push_rows {
  template <int Bytes, floating T>
  WARPFOLD_IN_LANES static void run(vector_width<Bytes> /*width*/, const lane_stack<T>& stack, const lane_rows<T>& rows,
                                    bool are_last) {
    lane_kernels<Form, Sparse, T, Bytes>::push(stack, rows);
    if (are_last) lane_kernels<Form, Sparse, T, Bytes>::collapse(stack, rows.before + rows.count);
  }
};

}  // namespace warpfold::detail
