//! Kernel launches in a row, as a CUDA graph.

use super::{Context, Entry, Queue, api, call};
use crate::{LaunchConfig, Result};
use cudarc::driver::sys;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

/// A CUDA graph, built node by node: a capture could fail because of what other threads do with CUDA.
pub(crate) struct Graph {
    context: Arc<Context>,
    template: sys::CUgraph,
    executable: sys::CUgraphExec,
}

// SAFETY: a graph may be used from any thread once its context is bound.
unsafe impl Send for Graph {}
// SAFETY: every use takes `&mut self`.
unsafe impl Sync for Graph {}

impl Graph {
    /// # Safety
    /// As [`Entry::launch`], for each launch and each time that the graph runs. The entries must outlive it.
    pub(crate) unsafe fn new<'a>(
        context: &Arc<Context>,
        launches: impl Iterator<Item = (&'a Entry, LaunchConfig, Vec<*mut c_void>)>,
    ) -> Result<Self> {
        let _bound = context.bind()?;
        let mut graph = Self { context: context.clone(), template: null_mut(), executable: null_mut() };
        let mut last: sys::CUgraphNode = null_mut();
        // SAFETY: the context is bound, `Drop` destroys the handles, and each node copies its arguments.
        unsafe {
            call!(cuGraphCreate(&mut graph.template, 0))?;
            for (entry, config, mut arguments) in launches {
                let (node, before) = (entry.node(&config, &mut arguments), last);
                call!(cuGraphAddKernelNode_v2(
                    &mut last,
                    graph.template,
                    &before,
                    (!before.is_null()).into(),
                    &node
                ))?;
            }
            call!(cuGraphInstantiateWithFlags(&mut graph.executable, graph.template, 0))?;
        }
        Ok(graph)
    }

    pub(crate) fn launch(&mut self, queue: &Queue) -> Result<()> {
        // SAFETY: the handles are live, and the caller of `new` has answered for the kernels.
        unsafe { call!(cuGraphLaunch(self.executable, queue.bound()?.handle)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_bound) = self.context.bind() {
            // SAFETY: the handles are ours. A graph that still runs is freed when it has ended.
            unsafe {
                if !self.executable.is_null() {
                    api::cuGraphExecDestroy(self.executable);
                }
                if !self.template.is_null() {
                    api::cuGraphDestroy(self.template);
                }
            }
        }
    }
}
