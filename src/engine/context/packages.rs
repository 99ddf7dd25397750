//! Tells from a traceback's frames which package made the call that failed, and which versions are installed.

use minijinja::{
    Value, context,
    value::{Object, ObjectRepr},
};

use super::{Scope, describe_frame, scope::without_nones};
use crate::{
    deploy::{
        NIM, VLLM,
        requirements::{self, Specifier, normalized},
    },
    logs::parse::Frame,
};

const TABLE: &str = include_str!("../../../rules/tables/packages.txt");
/// These look a name up, or import it, for their caller.
const LOOKUPS: [&str; 3] = ["__getattr__", "__getattribute__", "_get_module"];
/// Packages that are often run from a checkout.
const FRAMEWORKS: [&str; 6] = ["verl", "vllm", "sglang", "trl", "deepspeed", "transformers"];
/// Folders of a checkout that hold programs which use the package.
const BESIDE_SOURCE: [&str; 5] = ["examples", "scripts", "benchmarks", "tests", "recipe"];

/// The package that provides a top-level module, if the table lists it.
fn package_of(module: &str) -> Option<String> {
    let mut rows = TABLE.lines().filter(|row| !row.starts_with('#')).map(|row| row.split(' '));
    rows.find_map(|mut row| {
        (row.next()? == module).then(|| row.next().map_or_else(|| normalized(module), str::to_owned))
    })
}

/// The variable `package_of_module`.
#[derive(Debug)]
pub(super) struct PackageOfModule;

impl Object for PackageOfModule {
    fn repr(self: &std::sync::Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &std::sync::Arc<Self>, module: &Value) -> Option<Value> {
        package_of(module.as_str()?).map(Value::from)
    }
}

/// Whose code a file is.
#[derive(Debug, PartialEq, Eq)]
enum Owner<'f> {
    Python,
    Installed(&'f str),
    Checkout(&'f str),
    /// The user's code, or the code that comes with a model.
    Other,
}

fn owner(file: &str) -> Owner<'_> {
    let parts: Vec<&str> = file.split(['/', '\\']).collect();
    if let Some(root) = parts.iter().rposition(|part| matches!(*part, "site-packages" | "dist-packages")) {
        return parts.get(root + 1).map_or(Owner::Other, |top| Owner::Installed(top.trim_end_matches(".py")));
    }
    if file.starts_with("<frozen") || file.contains("/lib/python") {
        return Owner::Python;
    }
    // People cut the environment's folder from the paths that they paste.
    if parts.len() > 2 && package_of(parts[0]).is_some() {
        return Owner::Installed(parts[0]);
    }
    let is_source = |path: &[&str]| {
        let is_folder = path[1].bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_');
        FRAMEWORKS.contains(&path[0]) && is_folder
    };
    let root = parts.windows(3).position(is_source);
    let root = root.filter(|&root| !parts[root..].iter().any(|part| BESIDE_SOURCE.contains(part)));
    root.map_or(Owner::Other, |root| Owner::Checkout(parts[root]))
}

impl Scope {
    /// The innermost frame that is neither Python's own nor a lookup on another's behalf.
    fn calling_frame(&self) -> Option<&Frame> {
        let subject = self.subject.as_ref()?;
        let is_caller = |frame: &&Frame| !LOOKUPS.contains(&&*frame.function) && owner(&frame.file) != Owner::Python;
        let mut members = subject.error_group.members[subject.member..].iter();
        let own = members.find_map(|member| member.frames.iter().rfind(is_caller));
        own.or_else(|| self.frames().filter(is_caller).last())
    }

    /// The variable `calling`.
    pub(super) fn calling(&self) -> Value {
        let frame = self.calling_frame();
        let (module, is_checkout) = match frame.map(|frame| owner(&frame.file)) {
            Some(Owner::Installed(module)) => (Some(module), false),
            Some(Owner::Checkout(module)) => (Some(module), true),
            _ => (None, false),
        };
        without_nones(&context! {
            frame => frame.map(describe_frame),
            module => module,
            package => module.and_then(package_of),
            is_checkout => is_checkout,
        })
    }

    /// Whether vLLM is in this environment.
    pub fn runs_vllm(&self) -> bool {
        let deployment = &self.context.deployment;
        let is_named = deployment.version_text().is_some() || deployment.stack() == Some(VLLM.id);
        let is_vllms = |frame: &Frame| matches!(owner(&frame.file), Owner::Installed("vllm") | Owner::Checkout("vllm"));
        is_named
            || (deployment.stack() == Some(NIM.id) && deployment.engine().id == VLLM.id)
            || self.frames().any(is_vllms)
    }

    /// What the log's release of vLLM, or else the newest, requires of the package.
    pub fn vllm_requires(&self, package: &str) -> Option<Specifier> {
        let release = self.context.deployment.version().filter(|_| self.runs_vllm());
        requirements::required(package, release.or_else(|| requirements::releases().pop())?)
    }

    /// The version of a package, or of `python`, that the log shows.
    pub fn installed(&self, package: &str) -> Option<&str> {
        let deployment = &self.context.deployment;
        match &*normalized(package) {
            "vllm" => deployment.version_text().map(|text| text.trim_start_matches('v')),
            "python" => self.frames().find_map(|frame| frame.file.split_once("/lib/python")?.1.split('/').next()),
            name => deployment.facts.get(&format!("{}_version", name.replace('-', "_"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_belongs_to_the_package_at_the_top_of_its_path() {
        for (file, expected) in [
            ("/v/lib/python3.12/site-packages/ray/llm/engines/vllm/engine.py", Owner::Installed("ray")),
            ("/envs/verl/lib/python3.12/site-packages/six.py", Owner::Installed("six")),
            (r"C:\Python312\Lib\site-packages\peft\config.py", Owner::Installed("peft")),
            ("ray/serve/_private/proxy.py", Owner::Installed("ray")),
            ("/src/verl/verl/third_party/vllm/llm/engine.py", Owner::Checkout("verl")),
            ("/src/vllm/examples/chat.py", Owner::Other),
            ("/home/me/vllm/run.py", Owner::Other),
            ("/usr/lib/python3.12/importlib/__init__.py", Owner::Python),
        ] {
            assert_eq!(owner(file), expected, "{file}");
        }
    }

    #[test]
    fn only_listed_modules_have_a_package() {
        assert_eq!(package_of("cv2").unwrap(), "opencv-python-headless");
        assert_eq!(package_of("flash_attn").unwrap(), "flash-attn");
        assert_eq!([package_of("acme"), package_of("#"), package_of("")], [None, None, None]);
    }
}
