// A node with its squared distance from a row. Of equal ones, the first node wins.
struct Candidate {
    double sum;
    unsigned node;

    __device__ void meet(Candidate other) {
        if (other.sum < sum || (other.sum == sum && other.node < node)) *this = other;
    }
};
