//! The setting that sizes each GPU's batch, and a smaller value that trains the same.

/// Hugging Face's Trainer, which takes every field of its arguments as a flag.
const TRAINER_BATCH: &str = "per_device_train_batch_size";
const TRAINER_STEPS: &str = "gradient_accumulation_steps";
/// Names of one GPU's batch in Trainer, DeepSpeed, Megatron and scripts. A job that has several means the first.
const TRAINING: [&str; 7] = [
    TRAINER_BATCH,
    "train_micro_batch_size_per_gpu",
    "micro_batch_size",
    "per_gpu_train_batch_size",
    "per_device_batch_size",
    "batch_size_per_gpu",
    "train_batch_size",
];
const EVALUATION: [&str; 3] = ["per_device_eval_batch_size", "eval_batch_size", "val_batch_size"];
/// A script's only batch, which serves for both.
const PLAIN: [&str; 2] = ["batch_size", "batch"];
const STEPS: [&str; 5] =
    [TRAINER_STEPS, "accumulate_grad_batches", "grad_accum_steps", "accumulation_steps", "grad_accum"];
/// Beside a micro-batch, these are the whole batch, from which the trainer derives its steps.
const GLOBAL: [&str; 3] = ["global_batch_size", "train_batch_size", "batch_size"];

/// A setting as the launch or the log spells it, such as `--batch-size` or `data.batch_size`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stated {
    pub name: String,
    pub value: u64,
}

/// How the job adds up micro-batches before an optimizer step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Accumulation {
    Steps(Stated),
    /// The steps follow from this global batch, so they grow by themselves.
    UpTo(Stated),
    /// It is not stated, or there are no gradients.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub size: Stated,
    pub accumulation: Accumulation,
}

#[derive(Clone, Debug, Default)]
pub struct BatchSources {
    pub launched: Vec<Stated>,
    pub logged: Vec<Stated>,
}

/// The name without its dashes or its section.
fn key(name: &str) -> String {
    name.rsplit('.').next().unwrap_or(name).trim_start_matches(['-', '+']).replace('-', "_")
}

pub fn is_batch_setting(name: &str) -> bool {
    [&TRAINING[..], &EVALUATION, &PLAIN, &STEPS, &GLOBAL].concat().contains(&key(name).as_str())
}

/// The accumulation flag that a program with this batch flag is sure to take.
pub fn implied_accumulation(flag: &str) -> Option<String> {
    let steps = if flag.contains('_') { TRAINER_STEPS.to_owned() } else { TRAINER_STEPS.replace('_', "-") };
    (flag.starts_with("--") && !flag.contains('.') && key(flag) == TRAINER_BATCH).then(|| format!("--{steps}"))
}

fn first_named<'a>(settings: &'a [Stated], keys: &[&str]) -> Option<&'a Stated> {
    keys.iter().find_map(|wanted| settings.iter().find(|stated| key(&stated.name) == *wanted && stated.value > 0))
}

impl BatchSources {
    /// The first of `keys` that is stated. A script may pass a flag of its own on under the trainer's name, so a
    /// logged setting yields to one in the launch with the same value.
    fn find(&self, keys: &[&str]) -> Option<Stated> {
        let found = keys.iter().find_map(|key| {
            first_named(&self.launched, &[key]).or_else(|| {
                let logged = first_named(&self.logged, &[key])?;
                first_named(&self.launched, keys).filter(|own| own.value == logged.value).or(Some(logged))
            })
        });
        found.cloned()
    }

    pub fn training(&self) -> Option<Batch> {
        let size = self.find(&[&TRAINING[..], &PLAIN].concat())?;
        let by_default = || Some(Stated { name: implied_accumulation(&size.name)?, value: 1 });
        let steps = match (self.find(&STEPS), by_default()) {
            // Only the log states it, and the launch can take it as a flag.
            (Some(logged), Some(flag)) if !self.launched.contains(&logged) => {
                Some(Stated { name: flag.name, ..logged })
            }
            (stated, default) => stated.or(default),
        };
        let global = || self.find(&GLOBAL).filter(|_| key(&size.name).contains("micro"));
        let accumulation = steps.map(Accumulation::Steps).or_else(|| global().map(Accumulation::UpTo));
        Some(Batch { size, accumulation: accumulation.unwrap_or(Accumulation::Unknown) })
    }

    pub fn evaluation(&self) -> Option<Batch> {
        // Trainer evaluates 8 at a time, however small its training batch is.
        let of_trainer = || {
            let flag = &first_named(&self.launched, &[TRAINER_BATCH])?.name;
            Some(Stated {
                name: flag.replace("train_batch", "eval_batch").replace("train-batch", "eval-batch"),
                value: 8,
            })
        };
        let size = self.find(&EVALUATION).or_else(of_trainer).or_else(|| self.find(&PLAIN))?;
        Some(Batch { size, accumulation: Accumulation::Unknown })
    }
}

impl Batch {
    /// At most half the size, with the same effective batch where the accumulation is known. `None` at a size of 1.
    pub fn halved(&self) -> Option<Self> {
        const LARGEST_FACTOR: u64 = 1 << 16;
        let (old, name) = (self.size.value, self.size.name.clone());
        let factor = match self.accumulation {
            Accumulation::Unknown => 2,
            _ => (2..=old.min(LARGEST_FACTOR)).find(|factor| old.is_multiple_of(*factor))?,
        };
        let accumulation = match self.accumulation.clone() {
            Accumulation::Steps(steps) => {
                Accumulation::Steps(Stated { value: steps.value.checked_mul(factor)?, ..steps })
            }
            same => same,
        };
        (old > 1).then_some(Self { size: Stated { name, value: old / factor }, accumulation })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(launched: &str, logged: &str) -> BatchSources {
        let stated = |(name, value): (&str, &str)| Stated { name: name.to_owned(), value: value.parse().unwrap() };
        let read = |text: &str| text.split(' ').filter_map(|pair| pair.split_once('=')).map(stated).collect();
        BatchSources { launched: read(launched), logged: read(logged) }
    }

    fn shown(batch: Option<Batch>) -> String {
        let Some(Batch { size, accumulation }) = batch else { return String::new() };
        let rest = match accumulation {
            Accumulation::Steps(steps) => format!(" {}={}", steps.name, steps.value),
            Accumulation::UpTo(global) => format!(" of {}", global.value),
            Accumulation::Unknown => String::new(),
        };
        format!("{}={}{rest}", size.name, size.value)
    }

    #[test]
    fn a_halved_batch_keeps_the_effective_batch() {
        for (launched, logged, expected) in [
            ("--per_device_train_batch_size=8", "", "--per_device_train_batch_size=4 --gradient_accumulation_steps=2"),
            (
                "--per-device-train-batch-size=9",
                "gradient_accumulation_steps=2",
                "--per-device-train-batch-size=3 --gradient-accumulation-steps=6",
            ),
            ("", "per_device_train_batch_size=8", "per_device_train_batch_size=4"),
            (
                "",
                "train_batch_size=64 train_micro_batch_size_per_gpu=4 gradient_accumulation_steps=2",
                "train_micro_batch_size_per_gpu=2 gradient_accumulation_steps=4",
            ),
            ("--global-batch-size=512 --micro-batch-size=4", "", "--micro-batch-size=2 of 512"),
            (
                "--data.batch_size=7 --trainer.accumulate_grad_batches=2",
                "",
                "--data.batch_size=1 --trainer.accumulate_grad_batches=14",
            ),
            ("--batch-size=7", "", "--batch-size=3"),
            ("--batch-size=16", "per_device_train_batch_size=16", "--batch-size=8"),
            ("--batch-size=128", "per_device_train_batch_size=16", "per_device_train_batch_size=8"),
            ("--batch-size=1", "", ""),
            ("--batch-size=1 --grad-accum=4", "", ""),
            ("--batch-size=0 --eval-batch-size=8", "", ""),
        ] {
            let halved = sources(launched, logged).training().and_then(|batch| batch.halved());
            assert_eq!(shown(halved), expected, "{launched} {logged}");
        }
    }

    #[test]
    fn evaluation_has_a_batch_of_its_own_and_no_accumulation() {
        let of = |launched| shown(sources(launched, "gradient_accumulation_steps=4").evaluation());
        assert_eq!(of("--batch-size=8 --eval-batch-size=64"), "--eval-batch-size=64");
        assert_eq!(of("--per_device_train_batch_size=1"), "--per_device_eval_batch_size=8");
        assert_eq!(of("--batch-size=8"), "--batch-size=8");
        assert_eq!(of("--micro-batch-size=8"), "");
    }
}
