/* The library from plain C: one plan, run on the CPU and, if there is one, on the GPU.
 *
 *     cc from_c.c $(pkg-config --cflags --libs warpfold) */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <warpfold/warpfold.h>

enum { item_count = 1000003 };

typedef struct summary {
  float sum;
  float least;
  int64_t least_at;
} summary;

static void check(wf_status status) {
  if (status == WF_OK) return;
  fprintf(stderr, "%s\n", wf_error_message());
  exit(1);
}

static void run(const wf_plan* plan, const wf_where* where, const void* items, void* out) {
  const wf_array input = {.data = items, .length = item_count};
  const wf_output output = {.data = out, .length = 1};
  check(wf_plan_run(plan, where,
                    &(wf_arguments){.inputs = &input, .input_count = 1, .outputs = &output, .output_count = 1}));
}

static void print(const char* place, summary found) {
  printf("%s: the sum is %a, and the least item %g at %" PRId64 "\n", place, found.sum, found.least, found.least_at);
}

int main(void) {
  static float items[item_count];
  for (int i = 0; i < item_count; ++i) items[i] = (i % 2 ? -1.0F : 1.0F) / (float)(i + 1);

  /* Two reducers in one pass, whose three numbers go to one struct. */
  const wf_view input = {.kind = WF_ARRAY, .type = {.scalar = WF_FLOAT32}};
  const wf_fold folds[] = {{.kind = WF_SUM}, {.kind = WF_ARGMIN}};
  const wf_field fields[] = {{WF_FLOAT32, offsetof(summary, sum)},
                             {WF_FLOAT32, offsetof(summary, least)},
                             {WF_INT64, offsetof(summary, least_at)}};
  const wf_type result = {.fields = fields, .field_count = 3, .bytes = sizeof(summary)};
  wf_plan* plan = NULL;
  check(wf_plan_create(
      &(wf_spec){.input = &input, .folds = folds, .fold_count = 2, .outputs = &result, .output_count = 1}, &plan));

  summary on_cpu;
  run(plan, &(wf_where){.threads = 0}, items, &on_cpu);
  print("CPU", on_cpu);

  summary on_gpu = on_cpu;
  if (wf_device_count() > 0) {
    const wf_where gpu = {.gpu = true};
    void* device_items = NULL;
    void* device_out = NULL;
    check(wf_device_allocate(&gpu, sizeof(items), &device_items));
    check(wf_device_allocate(&gpu, sizeof(summary), &device_out));
    check(wf_device_copy(&gpu, device_items, items, sizeof(items)));
    run(plan, &gpu, device_items, device_out);
    check(wf_device_copy(&gpu, &on_gpu, device_out, sizeof(summary)));
    check(wf_device_free(&gpu, device_items));
    check(wf_device_free(&gpu, device_out));
    print("GPU", on_gpu);
  }
  wf_plan_destroy(plan);
  return on_gpu.sum == on_cpu.sum && on_gpu.least_at == on_cpu.least_at ? 0 : 1;
}
