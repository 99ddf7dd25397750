//! Reads what the text around an engine says of it: the GPU that it is scheduled on, and Ray Serve's model.
//!
//! None of this is a setting that a fix edits, so it is read on demand and not kept in the document.

use std::sync::LazyLock;

use regex::Regex;

use super::dialect::Platform;
use super::model::Launch;
use super::syntax::python::lex::{Token, Tokens};
use super::syntax::shell::here_documents;
use super::syntax::yaml::tree::{self, YamlNode};
use super::text::{Span, attached, line_start};
use crate::deploy::{gpu, machine};

const KEYS: &str = include_str!("../../rules/tables/accelerator-keys.txt");
/// The keys beside a container under which its node is chosen.
const PLACEMENT: [&str; 6] =
    ["nodeSelector", "nodeSelectorTerms", "affinity", "nodeAffinity", "acceleratorTypes", "resources"];
/// The keys under which node labels do not decide where the pod runs.
const NOT_BINDING: [&str; 3] = ["preferredDuringSchedulingIgnoredDuringExecution", "podAffinity", "podAntiAffinity"];

/// A card or machine type, as a launch names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedGpu {
    pub name: String,
    /// The GPUs of the machine type, or the count in SkyPilot's `L4:4`.
    pub count: Option<u64>,
}

/// A key and one of its values.
type Label = (String, String);

impl Launch {
    /// The GPUs that the engine may be given. Empty if the launch names none, or allows one that is not known.
    pub fn named_gpus(&self) -> Vec<NamedGpu> {
        let labels = self.labels();
        let values = |kind: &'static str| {
            let keys = KEYS.lines().filter_map(move |line| line.strip_prefix(kind)).flat_map(str::split_whitespace);
            let of_key = |key| labels.iter().filter(|label| label.0 == key).map(|label| &*label.1).collect::<Vec<_>>();
            keys.map(of_key).filter(|values| !values.is_empty())
        };
        let slice = values("slice ").next().map(|sizes| sizes[0]);
        let machines = values("machine ").filter(|names| names.iter().all(|name| machine(name).is_some()));
        let of_slurm = if self.dialect.platform == Platform::Slurm { slurm_names(&self.text) } else { Vec::new() };
        let found = machines.chain(values("card ")).chain(of_slurm);
        let mut known: Vec<Vec<_>> =
            found.filter_map(|names| names.into_iter().map(|name| named(name, slice)).collect()).collect();
        // Of several keys, the first that gives a size says most.
        known.sort_by_key(|gpus| gpus.iter().any(|one| gpu(&one.name).is_none_or(|card| card.memory_gib.is_none())));
        known.into_iter().next().unwrap_or_default()
    }

    /// The model of Ray Serve's `model_loading_config`, which is not among the engine's arguments.
    pub fn ray_model(&self) -> Option<String> {
        let mut sources = self.labels().into_iter().filter(|(key, _)| key == "model_source");
        sources.next().filter(|_| sources.next().is_none()).map(|(_, model)| model)
    }

    fn labels(&self) -> Vec<Label> {
        let text = attached::own_text(&self.text);
        let lines = text.split_inclusive('\n').take(self.line as usize);
        let line_end = lines.map(str::len).sum::<usize>().saturating_sub(1);
        let line = text[..text.floor_char_boundary(line_end)].rfind('\n').map_or(0, |at| at + 1)..line_end;
        let mut labels = Vec::new();
        for span in std::iter::once(0..text.len()).chain(here_documents(text)) {
            for root in tree::parse(text, span).unwrap_or_default() {
                around(text, &root, &line, &mut labels);
            }
        }
        if labels.is_empty() { python_labels(text) } else { labels }
    }
}

fn named(value: &str, slice: Option<&str>) -> Option<NamedGpu> {
    let (name, count) = value.split_once(':').map_or((value, None), |(name, count)| (name, count.parse().ok()));
    let card = gpu(name)?;
    let count = count.or_else(|| machine(name)?.gpu_count);
    Some(match slice {
        Some(slice) => NamedGpu { name: format!("{} {slice}", card.name), count: None },
        None => NamedGpu { name: name.to_owned(), count },
    })
}

/// Collects the labels of each YAML mapping that holds `line`.
fn around(text: &str, node: &YamlNode, line: &Span, labels: &mut Vec<Label>) {
    if node.is_alias || node.span.start > line.end || node.span.end <= line.start {
        return;
    }
    for (key, value) in node.pairs().filter_map(|(key, value)| Some((key.text()?, value))) {
        match key {
            _ if PLACEMENT.contains(&key) || key == "model_loading_config" => selected(value, labels),
            // RayService keeps its applications as YAML in a string.
            "serveConfigV2" => {
                let roots = tree::parse(text, line_start(text, value.span.start)..value.span.end);
                roots.iter().flatten().for_each(|root| around(text, root, line, labels));
            }
            _ => labels.extend(value.text().map(|value| (key.to_owned(), value.to_owned()))),
        }
    }
    node.pairs().map(|(_, value)| value).chain(node.items()).for_each(|child| around(text, child, line, labels));
}

/// Collects the labels that a selector or an affinity requires.
fn selected(node: &YamlNode, labels: &mut Vec<Label>) {
    let mut add = |key: &str, values: &YamlNode| {
        let texts = std::iter::once(values).chain(values.items()).filter_map(|value| value.text());
        labels.extend(texts.map(|value| (key.to_owned(), value.to_owned())));
    };
    // An expression of Kubernetes, or the `acceleratorTypes` of llm-d's chart.
    let expression = node.text_at(&["key"]).zip(node.get(&["values"]));
    if let Some((key, values)) = expression.or(node.text_at(&["labelKey"]).zip(node.get(&["labelValues"]))) {
        if node.text_at(&["operator"]).is_none_or(|operator| operator == "In") {
            add(key, values);
        }
        return;
    }
    let pairs = node.pairs().filter_map(|(key, value)| Some((key.text()?, value)));
    let pairs: Vec<_> = pairs.filter(|(key, _)| !NOT_BINDING.contains(key)).collect();
    for (key, value) in &pairs {
        add(key, value);
    }
    let children = pairs.into_iter().map(|(_, value)| value).chain(node.items());
    children.filter(|child| !child.is_alias).for_each(|child| selected(child, labels));
}

/// Each `key="text"` and `"key": "text"` of a Python source.
fn python_labels(source: &str) -> Vec<Label> {
    let label = |tokens: &[Token]| match *tokens {
        [Token::Atom(key) | Token::Text { body: key, .. }, Token::Mark('=' | ':'), Token::Text { body, .. }] => {
            Some((key.to_ascii_lowercase(), body.to_owned()))
        }
        _ => None,
    };
    Tokens::new(source).list.windows(3).filter_map(label).collect()
}

/// The alternatives of each Slurm option that can name a card. An option of `srun` comes before a directive.
fn slurm_names(script: &str) -> Vec<Vec<&str>> {
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        let typed =
            r#"(?:--gres[= ]["']?(?:\S*,)?gpu:|(?:--gpus(?:-per-node|-per-task)?[= ]|-G ?)["']?)([A-Za-z][\w.-]*)"#;
        let constraint = r#"(?:--constraint[= ]|-C ?)["']?([\w.|&,\[\]()-]+)"#;
        Regex::new(&format!(r"\s(?:{typed}|{constraint})")).expect("it is tested")
    });
    let mut is_continued = false;
    let is_slurms = |line: &&str| {
        let is_command = !line.trim_start().starts_with('#')
            && (is_continued || line.split_whitespace().any(|word| ["srun", "sbatch", "salloc"].contains(&word)));
        is_continued = is_command && line.ends_with('\\');
        is_command || line.starts_with("#SBATCH")
    };
    let lines = script.lines().filter(is_slurms).filter_map(|line| line.split(" #").next());
    let values = lines.flat_map(|line| OPTION.captures_iter(line)).filter_map(|found| found.get(1).or(found.get(2)));
    let mut names: Vec<Vec<_>> = values.map(|value| value.as_str().split('|').collect()).collect();
    names.reverse();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<String> {
        let of_engine = |engine: &Launch| {
            let each = |NamedGpu { name, count }| count.map_or(name.clone(), |count| format!("{count} of {name}"));
            engine.named_gpus().into_iter().map(each).collect::<Vec<_>>().join(" or ")
        };
        Launch::parse(text).each_engine().iter().map(of_engine).collect()
    }

    #[test]
    fn slurm_names_a_card_in_several_options() {
        for (options, expected) in [
            ("#SBATCH --gres=gpu:l4:2", "l4"),
            ("#SBATCH --gres=tmp:10G,gpu:a100_80gb:1", "a100_80gb"),
            ("#SBATCH --gpus-per-node=h100:4", "h100"),
            ("#SBATCH -G h200:1", "h200"),
            ("#SBATCH --gres=gpu:a100:1\n#SBATCH -C a100_80gb", "a100_80gb"),
            ("#SBATCH --gres=gpu:2\n#SBATCH --constraint=\"l40s|h100\"", "l40s or h100"),
            ("#SBATCH --constraint=l40s|bigmem", ""),
            ("#SBATCH --gres=gpu:2 # or --gres=gpu:l4:2\n##SBATCH --gres=gpu:t4:1", ""),
        ] {
            assert_eq!(names(&format!("#!/bin/bash\n{options}\nvllm serve m\n")), [expected], "{options}");
        }
        assert_eq!(names("srun -p gpu \\\n  --gres=gpu:t4:1 vllm serve m"), ["t4"]);
    }

    #[test]
    fn a_pod_names_a_card_in_its_selector_or_required_affinity() {
        let affinity = |strength: &str, operator: &str| {
            let expression =
                format!("{{key: nvidia.com/gpu.product, operator: {operator}, values: [Tesla-T4, NVIDIA-L4]}}");
            let terms = format!("{{nodeSelectorTerms: [{{matchExpressions: [{expression}]}}]}}");
            format!("affinity: {{nodeAffinity: {{{strength}DuringSchedulingIgnoredDuringExecution: {terms}}}}}")
        };
        let slice = "nodeSelector: {cloud.google.com/gke-accelerator: nvidia-tesla-a100, \
                     cloud.google.com/gke-gpu-partition-size: 1g.5gb}";
        for (placement, expected) in [
            ("nodeSelector: {cloud.google.com/gke-accelerator: nvidia-l4}", "nvidia-l4"),
            ("nodeSelector: {node.kubernetes.io/instance-type: g5.12xlarge}", "4 of g5.12xlarge"),
            ("nodeSelector: {node.kubernetes.io/instance-type: t4.custom}", ""),
            (slice, "A100 1g.5gb"),
            (&affinity("required", "In"), "Tesla-T4 or NVIDIA-L4"),
            (&affinity("required", "NotIn"), ""),
            (&affinity("preferred", "In"), ""),
        ] {
            let pod = format!("spec:\n  containers:\n  - image: vllm/vllm-openai\n    args: [m]\n  {placement}\n");
            assert_eq!(names(&pod), [expected], "{placement}");
        }
    }

    #[test]
    fn each_pod_has_its_own_card() {
        let pod = |card| {
            format!(
                "- spec:\n    nodeSelector: {{accelerator: {card}}}\n    containers:\n    - image: vllm/vllm-openai\n"
            )
        };
        assert_eq!(names(&format!("items:\n{}{}", pod("t4"), pod("h100"))), ["t4", "h100"]);
    }

    #[test]
    fn ray_vertex_and_skypilot_name_theirs() {
        let ray = "kind: RayService\nspec:\n  serveConfigV2: |\n    llm_configs:\n    - accelerator_type: A10G\n      \
                   model_loading_config: {model_source: acme/orca}\n      engine_kwargs: {max_model_len: 8}\n";
        assert_eq!(names(ray), ["A10G"]);
        assert_eq!(Launch::parse(ray).ray_model().as_deref(), Some("acme/orca"));
        let vertex = "model = Model.upload(serving_container_image_uri='vllm/vllm-openai', serving_container_args=['m'])\n\
                      model.deploy(accelerator_type='NVIDIA_L4', accelerator_count=2)\n";
        assert_eq!(names(vertex), ["NVIDIA_L4"]);
        assert_eq!(names("resources:\n  accelerators: L4:4\nrun: vllm serve m\n"), ["4 of L4"]);
    }
}
