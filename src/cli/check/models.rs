//! Finds the models of launches on this machine. It never uses the network.

use std::{cell::RefCell, collections::HashMap, path::Path};

use anyhow::Context;

use crate::{
    cli::model_files::ModelFiles,
    deploy::ConfigError,
    engine::{check::ModelRequest, fit::ModelLookup},
};

/// A model's files, or why they cannot be read. `None` if they are not on this machine.
type FoundFiles = Option<Result<ModelFiles, String>>;

pub struct LocalModels {
    /// `--model-config`, which stands for every model.
    given: Option<ModelFiles>,
    /// By name and revision, since each launch is checked again after its fixes.
    found: RefCell<HashMap<(String, String), FoundFiles>>,
}

impl LocalModels {
    pub fn new(model_config: Option<&Path>) -> anyhow::Result<Self> {
        let given = model_config.map(ModelFiles::read).transpose().context("--model-config")?;
        if let Some(Err(error @ ConfigError::NotJson(_))) = given.as_ref().map(|files| files.model("", None)) {
            return Err(error).context("--model-config");
        }
        Ok(Self { given, found: RefCell::default() })
    }

    pub fn find(&self, &ModelRequest { name, revision, overrides }: &ModelRequest) -> Option<ModelLookup> {
        let look_up = |files: &ModelFiles| ModelLookup {
            model: files.model(name, overrides).map_err(|error| match error {
                ConfigError::NotJson(_) => format!("its config in {} is not JSON", files.place),
                other => other.to_string(),
            }),
            place: files.place.clone(),
            notes: Vec::new(),
        };
        if self.given.is_some() || name.is_empty() {
            return self.given.as_ref().map(look_up);
        }
        let read = || Some(ModelFiles::find(name, revision)?.map_err(|error| format!("{error:#}")));
        Some(
            match self.found.borrow_mut().entry((name.to_owned(), revision.to_owned())).or_insert_with(read).as_ref()? {
                Ok(files) => look_up(files),
                Err(error) => {
                    let model = Err(format!("its config cannot be read ({error})"));
                    ModelLookup { model, place: String::new(), notes: Vec::new() }
                }
            },
        )
    }
}
