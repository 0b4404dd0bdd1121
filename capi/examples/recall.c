// The native methods of Recall.java.

#include <astragal.h>
#include <jni.h>

// Whether a call has succeeded. If not, Java gets an exception.
static bool check(JNIEnv *java, AstragalStatus status) {
    if (status != ASTRAGAL_STATUS_OK) {
        (*java)->ThrowNew(java, (*java)->FindClass(java, "java/lang/RuntimeException"), astragal_last_error());
    }
    return status == ASTRAGAL_STATUS_OK;
}

JNIEXPORT jdoubleArray JNICALL Java_Recall_pinv(JNIEnv *java, jclass type, jdoubleArray matrix, jint rows, jint columns) {
    AstragalDevice *device;
    jdoubleArray inverse = (*java)->NewDoubleArray(java, rows * columns);
    if (inverse == NULL || !check(java, astragal_device_open("auto", &device))) return NULL;
    double *from = (*java)->GetDoubleArrayElements(java, matrix, NULL);
    double *to = (*java)->GetDoubleArrayElements(java, inverse, NULL);
    AstragalStatus status = astragal_pinv(device, from, rows, columns, -1, to, NULL);
    (*java)->ReleaseDoubleArrayElements(java, matrix, from, JNI_ABORT);
    (*java)->ReleaseDoubleArrayElements(java, inverse, to, 0);
    astragal_device_free(device);
    return check(java, status) ? inverse : NULL;
}

JNIEXPORT jlong JNICALL Java_Recall_setUp(JNIEnv *java, jclass type, jfloatArray index, jfloatArray stored, jint items) {
    AstragalDevice *device;
    AstragalMemory *memory;
    if (!check(java, astragal_device_open("auto", &device))) return 0;
    size_t dimensions = (*java)->GetArrayLength(java, index) / items;
    size_t outputs = (*java)->GetArrayLength(java, stored) / items;
    float *keys = (*java)->GetFloatArrayElements(java, index, NULL);
    float *values = (*java)->GetFloatArrayElements(java, stored, NULL);
    AstragalStatus status = astragal_memory_new(device, keys, values, items, dimensions, outputs, NULL, &memory);
    (*java)->ReleaseFloatArrayElements(java, index, keys, JNI_ABORT);
    (*java)->ReleaseFloatArrayElements(java, stored, values, JNI_ABORT);
    astragal_device_free(device);
    return check(java, status) ? (jlong)memory : 0;
}

JNIEXPORT void JNICALL Java_Recall_step(JNIEnv *java, jclass type, jlong memory, jfloatArray input, jfloatArray output) {
    float *from = (*java)->GetFloatArrayElements(java, input, NULL);
    float *to = (*java)->GetFloatArrayElements(java, output, NULL);
    AstragalStatus status = astragal_memory_step((AstragalMemory *)memory, from, to);
    (*java)->ReleaseFloatArrayElements(java, input, from, JNI_ABORT);
    (*java)->ReleaseFloatArrayElements(java, output, to, 0);
    check(java, status);
}

JNIEXPORT void JNICALL Java_Recall_free(JNIEnv *java, jclass type, jlong memory) {
    astragal_memory_free((AstragalMemory *)memory);
}
