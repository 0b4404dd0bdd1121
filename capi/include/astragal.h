/* Astragal's solvers for C. docs/c.md is the manual.
 *
 * A call that can fail returns a status, and astragal_last_error() then has the cause. Text is UTF-8 and ends with a zero.
 * A handle may move between threads, and is used by one at a time. Each _free function accepts NULL. */

#ifndef ASTRAGAL_H
#define ASTRAGAL_H

/* cbindgen makes this file from capi/src. `capi/check --update` writes it anew. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How a call has ended.
typedef enum AstragalStatus {
  // It has succeeded.
  ASTRAGAL_STATUS_OK = 0,
  // A setting or an argument is unknown, missing, null or out of range.
  ASTRAGAL_STATUS_SETTING = 1,
  // A file or an array cannot be read, or describes no valid problem.
  ASTRAGAL_STATUS_INPUT = 2,
  // A file can be read in two ways, and a setting has to say which is meant.
  ASTRAGAL_STATUS_AMBIGUOUS = 3,
  // The problem has no answer, or none can be reached within the settings.
  ASTRAGAL_STATUS_NO_ANSWER = 4,
  // A device, or a library that it needs, cannot be used.
  ASTRAGAL_STATUS_DEVICE = 5,
  // A device has too little memory.
  ASTRAGAL_STATUS_OUT_OF_MEMORY = 6,
  // A result or a checkpoint cannot be written.
  ASTRAGAL_STATUS_WRITE = 7,
  // The progress function has stopped the work.
  ASTRAGAL_STATUS_INTERRUPTED = 8,
  // Anything else, such as a fault in this library.
  ASTRAGAL_STATUS_OTHER = 9,
} AstragalStatus;

// The CPU or a GPU, for the direct calls. A problem opens its own devices.
typedef struct AstragalDevice AstragalDevice;

// An associative memory of spiking neurons, with their state.
typedef struct AstragalMemory AstragalMemory;

// What a solve has found.
typedef struct AstragalOutcome AstragalOutcome;

// A solver with its settings. It keeps its devices, and what it has read, compiled and uploaded, for the next solve.
typedef struct AstragalProblem AstragalProblem;

// How a memory is built. Start from astragal_memory_options().
typedef struct AstragalMemoryOptions {
  // The neurons of each item, from 1 to 1024.
  size_t neurons;
  // An item is silent while index . input is at most this, from 0 to 0.99.
  double threshold;
  // The rates at index . input = 1 are drawn between these two, in Hz.
  double max_rates[2];
  // The time constant of the filter on the output, in seconds.
  double synapse;
  // The time of one step, in seconds.
  double time_step;
  // The neurons' membrane time constant, in seconds.
  double membrane_time;
  // The neurons' refractory time, in seconds.
  double refractory_time;
  // The seed that draws the neurons.
  uint64_t seed;
  // Whether each item draws neurons of its own, in place of one ensemble for all.
  bool own_ensembles;
} AstragalMemoryOptions;

// An array. It has the layout of DLPack's DLTensor, so a pointer to one may be cast to a pointer to the other.
typedef struct AstragalTensor {
  // The memory that holds the numbers.
  void *data;
  // 1 for the CPU, 2 for a CUDA GPU, and 3 for the CPU's pinned memory.
  int32_t device_type;
  // The number of the GPU, or 0.
  int32_t device_id;
  // The number of axes.
  int32_t ndim;
  // 0 for signed integers, 1 for unsigned ones, 2 for floats, and 6 for truth values.
  uint8_t type_code;
  // The bits of one number: 8, 16, 32 or 64. Floats have 32 or 64.
  uint8_t bits;
  // Always 1.
  uint16_t lanes;
  // The length of each axis.
  int64_t *shape;
  // The step along each axis, counted in numbers, or NULL for a row-major array.
  int64_t *strides;
  // The bytes from `data` to the first number.
  uint64_t byte_offset;
} AstragalTensor;

// An array that is lent. It has the layout of DLPack's DLManagedTensorVersioned.
typedef struct AstragalManagedTensor {
  // DLPack's major and minor version.
  uint32_t version[2];
  // The lender's own.
  void *manager_ctx;
  // Call this once, with the array, to give it back.
  void (*deleter)(struct AstragalManagedTensor *array);
  // Bit 0 says that the array is read-only.
  uint64_t flags;
  // The array.
  struct AstragalTensor dl_tensor;
} AstragalManagedTensor;

// Gets the share of the work that is done, about ten times a second. Any result but 0 stops the work. It may be called from
// another thread, though never twice at once, and must return normally.
typedef int (*AstragalProgress)(void *context, uint64_t done, uint64_t all);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The cause of this thread's last failed call, for people. The text lasts until the thread's next failure.
const char *astragal_last_error(void);

// This thread's last failure as a JSON object with `kind`, `message`, `path`, `line` and `settings`, or as an empty text
// if there was none. The text lasts until the thread's next failure.
const char *astragal_last_error_json(void);

// Astragal's release, such as "0.1.0".
const char *astragal_version(void);

// Frees a text that a function has left to its caller.
void astragal_text_free(char *text);

// Gives the object that `astragal devices --json` prints. Free it with astragal_text_free().
enum AstragalStatus astragal_devices(char **json);

// Opens the device of a name: "auto", "cpu", "cuda" or "cuda:N".
enum AstragalStatus astragal_device_open(const char *name, struct AstragalDevice **device);

// Frees a device. A memory that was made on it goes on working.
void astragal_device_free(struct AstragalDevice *device);

// Writes the pseudo-inverse of a row-major matrix of `rows` x `columns` to `inverse`, as `columns` x `rows`.
//
// Singular values below `smallest` count as 0. With a negative `smallest`, those within rounding do. `rank` gets the number
// of the others, unless it is NULL.
enum AstragalStatus astragal_pinv(const struct AstragalDevice *device,
                                  const double *entries,
                                  size_t rows,
                                  size_t columns,
                                  double smallest,
                                  double *inverse,
                                  size_t *rank);

// The default options of a memory.
struct AstragalMemoryOptions astragal_memory_options(void);

// Sets up a memory at rest. An input that is like row i of `index` (`items` x `dimensions`) brings out row i of `stored`
// (`items` x `outputs`). Both are row-major, and are copied. NULL for `options` takes the defaults.
enum AstragalStatus astragal_memory_new(const struct AstragalDevice *device,
                                        const float *index,
                                        const float *stored,
                                        size_t items,
                                        size_t dimensions,
                                        size_t outputs,
                                        const struct AstragalMemoryOptions *options,
                                        struct AstragalMemory **memory);

// Advances a memory by one time step with an `input` of `dimensions` numbers, and writes its `outputs` numbers to `output`.
enum AstragalStatus astragal_memory_step(struct AstragalMemory *memory,
                                         const float *input,
                                         float *output);

// Frees a memory.
void astragal_memory_free(struct AstragalMemory *memory);

// The outcome as a JSON object. `report` is what the program prints with --json, and `summary` what it prints without.
// `estimates`, `notes` and `outputs` list those. The text lasts as long as the outcome. It is empty for NULL and after an error.
const char *astragal_outcome_json(const struct AstragalOutcome *outcome);

// A hash of every bit of the result, in 32 hexadecimal digits. The text lasts as long as the outcome, and is empty for NULL
// and for a shard.
const char *astragal_outcome_digest(const struct AstragalOutcome *outcome);

// Gives the value and the standard error of an estimate such as "price" or "runs.0.absorbed". An unknown error is NaN.
enum AstragalStatus astragal_outcome_estimate(const struct AstragalOutcome *outcome,
                                              const char *name,
                                              double *value,
                                              double *error);

// Lends the array whose result file has this name, such as "solution.npy", or "skin.fluence.error.npy" for errors.
//
// The array is row-major and read-only, and lies on the CPU or on the GPU that made it. It lasts until its `deleter` is
// called, also past the outcome.
enum AstragalStatus astragal_outcome_array(const struct AstragalOutcome *outcome,
                                           const char *name,
                                           struct AstragalManagedTensor **array);

// Gives the bytes of the result file of this name, such as a table's CSV or a plot's PNG. They last until the next such call
// for the outcome, or its end.
enum AstragalStatus astragal_outcome_file(struct AstragalOutcome *outcome,
                                          const char *name,
                                          const uint8_t **bytes,
                                          size_t *length);

// Frees an outcome.
void astragal_outcome_free(struct AstragalOutcome *outcome);

// Gives a JSON list of all solvers, each with `name`, `about`, `field` and the schema of its settings as `parameters`. Free
// it with astragal_text_free().
enum AstragalStatus astragal_solvers(char **json);

// Makes a problem for a solver such as "photon", from a JSON object of settings. They are checked when it is solved.
enum AstragalStatus astragal_problem_new(const char *solver, const char *settings, struct AstragalProblem **problem);

// Replaces some settings by those of a JSON object. A null restores the default.
enum AstragalStatus astragal_problem_change(struct AstragalProblem *problem, const char *settings);

// Gives a setting an array in place of a file. The numbers are copied. On a GPU, the work that makes them must have ended.
enum AstragalStatus astragal_problem_set_array(struct AstragalProblem *problem,
                                               const char *name,
                                               const struct AstragalTensor *array);

// Solves a problem. `progress` may be NULL.
//
// A solve that fails may still have results, such as those of the work before a stop. So free the outcome whatever the
// status is. It is NULL where there are no results.
enum AstragalStatus astragal_problem_solve(struct AstragalProblem *problem,
                                           AstragalProgress progress,
                                           void *context,
                                           struct AstragalOutcome **outcome);

// Frees a problem. Its outcomes stay.
void astragal_problem_free(struct AstragalProblem *problem);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* ASTRAGAL_H */
