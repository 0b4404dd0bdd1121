// A spiking memory and a pseudo-inverse, from Java. recall.c has the native methods, and `capi/check` shows how to build both.

import java.util.Locale;

public final class Recall {
    static {
        System.loadLibrary("recall");
    }

    /** The pseudo-inverse of a row-major matrix. */
    static native double[] pinv(double[] entries, int rows, int columns);

    /** Sets up a memory of so many items, from their index vectors and their stored vectors, and gives its handle. */
    static native long setUp(float[] index, float[] stored, int items);

    /** Advances the memory by a millisecond. The arrays have the lengths of one index vector and one stored vector. */
    static native void step(long memory, float[] input, float[] output);

    static native void free(long memory);

    public static void main(String[] arguments) {
        double[] inverse = pinv(new double[] {3, 4}, 2, 1);
        System.out.printf(Locale.ROOT, "pseudo-inverse %.2f %.2f%n", inverse[0], inverse[1]);

        long memory = setUp(new float[] {1, 0, 0, 0, 1, 0, 0, 0, 1}, new float[] {1, 0, 0, 1, -1, 0}, 3);
        try {
            float[] noisyCue = {0.2f, 0.96f, -0.2f}, output = new float[2];
            double[] mean = new double[2];
            for (int step = 0; step < 200; step++) {
                step(memory, noisyCue, output);
                for (int axis = 0; axis < 2 && step >= 100; axis++) {
                    mean[axis] += output[axis] / 100;
                }
            }
            System.out.println("recalled " + Math.round(mean[0]) + " " + Math.round(mean[1]));
        } finally {
            free(memory);
        }
    }
}
