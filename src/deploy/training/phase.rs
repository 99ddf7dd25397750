//! The phase of a training step, from the frames of a traceback.

/// One frame of a traceback.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub file: &'a str,
    pub function: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum TrainingPhase {
    /// Weights are read or moved to the GPU.
    Load,
    Forward,
    Loss,
    Backward,
    /// The optimizer creates its states or takes a step.
    Optimizer,
    /// Validation or prediction, without gradients.
    Evaluation,
    Save,
}

/// What a frame shows.
#[derive(Clone, Copy)]
enum Sign {
    Enters(TrainingPhase),
    /// The optimizer calls back into the model, as it does under Lightning.
    LeavesOptimizer,
}

/// The functions that show a sign: in any file, or in those whose path holds the text. No names stand for all.
const SIGNS: [(Sign, &str, &[&str]); 16] = {
    use Sign::{Enters, LeavesOptimizer};
    use TrainingPhase::{Backward, Evaluation, Forward, Load, Loss, Optimizer, Save};
    [
        (LeavesOptimizer, "", &["closure", "_wrap_closure"]),
        (Enters(Backward), "", &["backward", "_engine_run_backward", "backward_step", "custom_backward"]),
        (Enters(Backward), "torch/autograd/", &["grad"]),
        (Enters(Optimizer), "torch/optim/", &[]),
        (Enters(Optimizer), "optim", &["step", "init_state"]),
        (Enters(Optimizer), "deepspeed/", &["step", "_take_model_step", "_configure_optimizer"]),
        (Enters(Optimizer), "", &["optimizer_step", "_optimizer_step", "initialize_optimizer_states"]),
        (Enters(Optimizer), "megatron/", &["get_megatron_optimizer"]),
        (Enters(Evaluation), "", &["evaluation_loop", "prediction_step", "validation_step", "_evaluation_step"]),
        (Enters(Save), "", &["_save_checkpoint", "save_checkpoint", "save_model", "save_pretrained"]),
        (Enters(Load), "", &["from_pretrained", "load_state_dict", "set_module_tensor_to_device", "load_checkpoint"]),
        (Enters(Load), "torch/serialization.py", &["load", "_load", "_legacy_load"]),
        (Enters(Load), "nn/modules/module.py", &["_apply", "convert", "<lambda>"]),
        (Enters(Loss), "nn/modules/loss.py", &[]),
        (Enters(Loss), "", &["cross_entropy", "ForCausalLMLoss", "logprobs_from_logits", "entropy_from_logits"]),
        (Enters(Forward), "", &["forward", "_call_impl", "forward_step"]),
    ]
};

impl Call<'_> {
    fn sign(self) -> Option<Sign> {
        let file = self.file.replace('\\', "/");
        let shows = |(_, path, functions): &&(Sign, &str, &[&str])| {
            file.contains(path) && (functions.is_empty() || functions.contains(&self.function))
        };
        SIGNS.iter().find(shows).map(|(sign, ..)| *sign)
    }
}

impl TrainingPhase {
    /// `calls` are outermost first. The innermost phase counts, unless it only serves the one around it.
    pub fn of<'a>(calls: impl IntoIterator<Item = Call<'a>>) -> Option<Self> {
        calls.into_iter().filter_map(Call::sign).fold(None, |outer, sign| match sign {
            Sign::LeavesOptimizer => outer.filter(|phase| *phase != Self::Optimizer),
            Sign::Enters(inner) => outer.filter(|outer| outer.includes(inner)).or(Some(inner)),
        })
    }

    fn includes(self, inner: Self) -> bool {
        match self {
            // Gradient checkpointing runs the forward pass again, and evaluation is one.
            Self::Backward | Self::Evaluation => matches!(inner, Self::Forward | Self::Loss),
            Self::Loss => inner == Self::Forward,
            // Offloading hooks move weights on each call, and saving moves them too.
            Self::Forward | Self::Save => inner == Self::Load,
            Self::Load | Self::Optimizer => false,
        }
    }

    /// The words that follow "out of memory".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Load => "while loading the weights",
            Self::Forward => "in the forward pass",
            Self::Loss => "in the forward pass, computing the loss",
            Self::Backward => "in the backward pass",
            Self::Optimizer => "in the optimizer",
            Self::Evaluation => "during evaluation",
            Self::Save => "while saving a checkpoint",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{TrainingPhase::*, *};

    #[test]
    fn the_frames_decide_the_phase() {
        const MODULE: &str = "torch/nn/modules/module.py:_call_impl";
        const LIGHTNING: &str = "lightning/loops/optimization/automatic.py:_optimizer_step torch/optim/adam.py:step";
        const CLOSURE: &str = "lightning/plugins/precision.py:_wrap_closure automatic.py:closure net.py:training_step";
        for (frames, expected) in [
            (&["train.py:main train.py:train_step"][..], None),
            (&["megatron/schedules.py:forward_backward_no_pipelining"], None),
            (&["env.py:step"], None),
            (&["trainer.py:training_step", MODULE, "linear.py:forward"], Some(Forward)),
            (&[MODULE, "accelerate/utils/modeling.py:set_module_tensor_to_device"], Some(Forward)),
            (&[MODULE, "torch/autograd/function.py:apply torch/utils/checkpoint.py:forward"], Some(Forward)),
            (&[MODULE, "llama.py:forward loss_utils.py:ForCausalLMLoss"], Some(Loss)),
            (&[MODULE, r"torch\nn\modules\loss.py:forward"], Some(Loss)),
            (&["torch/_tensor.py:backward torch/utils/checkpoint.py:recompute_fn", MODULE], Some(Backward)),
            (&["torch/autograd/__init__.py:grad"], Some(Backward)),
            (&["accelerate/utils/deepspeed.py:backward deepspeed/runtime/engine.py:step"], Some(Optimizer)),
            (&["deepspeed/runtime/engine.py:_configure_optimizer stage3.py:__init__"], Some(Optimizer)),
            (&["bitsandbytes/optim/optimizer.py:step"], Some(Optimizer)),
            (&[LIGHTNING, "torch/optim/adam.py:_init_group"], Some(Optimizer)),
            (&[LIGHTNING, CLOSURE], None),
            (&[LIGHTNING, CLOSURE, MODULE], Some(Forward)),
            (&[LIGHTNING, CLOSURE, "torch/_tensor.py:backward"], Some(Backward)),
            (&["trainer.py:evaluation_loop", MODULE, "functional.py:cross_entropy"], Some(Evaluation)),
            (&["modeling_utils.py:from_pretrained"], Some(Load)),
            (&["torch/nn/modules/module.py:to torch/nn/modules/module.py:convert"], Some(Load)),
            (&["trainer.py:save_model torch/nn/modules/module.py:_apply"], Some(Save)),
        ] {
            let calls = frames.iter().flat_map(|frames| frames.split(' ')).filter_map(|frame| frame.split_once(':'));
            assert_eq!(
                TrainingPhase::of(calls.map(|(file, function)| Call { file, function })),
                expected,
                "{frames:?}"
            );
        }
    }
}
