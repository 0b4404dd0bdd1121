// Light in skin, from C: solve an MCML file, read estimates and an array, and solve again with more photons.
//
//   cc capi/examples/skin.c -Icapi/include -Ltarget/release -lastragal -o skin
//   LD_LIBRARY_PATH=target/release ./skin

#include <astragal.h>
#include <stdio.h>
#include <stdlib.h>

static void check(AstragalStatus status) {
    if (status != ASTRAGAL_STATUS_OK) {
        fprintf(stderr, "error: %s\n", astragal_last_error());
        exit(1);
    }
}

static void solve(AstragalProblem *problem) {
    AstragalOutcome *outcome;
    check(astragal_problem_solve(problem, NULL, NULL, &outcome));

    double value, error;
    check(astragal_outcome_estimate(outcome, "runs.0.diffuse_reflectance", &value, &error));
    printf("reflectance %.4f +- %.4f\n", value, error);

    AstragalManagedTensor *fluence;
    check(astragal_outcome_array(outcome, "skin.fluence.npy", &fluence));
    const AstragalTensor *bins = &fluence->dl_tensor;
    printf("fluence in %d x %d bins, and %.4g /cm^2 in the first\n", (int)bins->shape[0], (int)bins->shape[1],
           ((const double *)bins->data)[0]);
    fluence->deleter(fluence);

    printf("digest %s\n", astragal_outcome_digest(outcome));
    astragal_outcome_free(outcome);
}

int main(void) {
    AstragalProblem *problem;
    const char *settings = "{\"file\": \"examples/photon/skin.mci\", \"photons\": 100, \"seed\": 1}";
    check(astragal_problem_new("photon", settings, &problem));
    solve(problem);
    check(astragal_problem_change(problem, "{\"photons\": 1000}"));
    solve(problem);
    astragal_problem_free(problem);
    return 0;
}
