//! The vision and audio towers of a multimodal model.

use super::config::{Config, ConfigError, Section};

const VISION_KEYS: [&str; 3] = ["vision_config", "visual", "vision_encoder"];

/// What decides the memory that a vision tower needs while it runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vision {
    pub hidden_size: f64,
    pub width: f64,
    /// How many patches become one token of the language model.
    pub patches_per_token: f64,
    /// The patches of the largest image; `None` for a tower that takes any resolution.
    pub image_patches: Option<f64>,
}

/// A stack of transformer blocks.
struct Tower {
    layers: f64,
    hidden_size: f64,
    width: f64,
    is_gated: bool,
}

impl Tower {
    fn of(section: Section) -> Option<Self> {
        let hidden_size = section.size(&["embed_dim", "vt_hidden_size", "hidden_size", "d_model", "width"])?;
        let ratio = section.0["mlp_ratio"].as_f64().unwrap_or(4.0).clamp(1.0, 16.0);
        let of_output = section.size(&["out_hidden_size"]).filter(|_| section.is("output_wide_mlp"));
        let width = of_output.or(section.size(&["intermediate_size", "vt_intermediate_size", "encoder_ffn_dim"]));
        Some(Self {
            layers: section.size(&[
                "depth",
                "num_hidden_layers",
                "vt_num_hidden_layers",
                "encoder_layers",
                "layers",
            ])?,
            hidden_size,
            width: width.unwrap_or(hidden_size * ratio),
            // `hidden_activation` is the spelling of towers that are built of Gemma's gated blocks.
            is_gated: section.word(&["hidden_act"]) == Some("silu") || section.word(&["hidden_activation"]).is_some(),
        })
    }

    fn parameters(&self) -> f64 {
        let projections = if self.is_gated { 3.0 } else { 2.0 };
        self.layers * self.hidden_size * (4.0 * self.hidden_size + projections * self.width)
    }
}

/// How many neighbouring patches the projector joins.
fn merged_patches(config: &Config, vision: Section) -> f64 {
    let side = |section: Section| {
        let ratio = ["downsample_ratio", "pixel_shuffle_ratio"].iter().find_map(|&key| section.0[key].as_f64());
        let shrunk = ratio.filter(|&ratio| ratio >= 0.1).map(f64::recip);
        section.size(&["spatial_merge_size", "merge_kernel_size", "scale_factor"]).or(shrunk)
    };
    side(vision).or(side(config.root())).unwrap_or(1.0).powi(2)
}

impl Vision {
    pub(super) fn of(config: &Config) -> Option<Self> {
        let (root, vision) = (config.root(), config.root().child(&VISION_KEYS)?);
        let tower = Tower::of(vision)?;
        let side = vision.size(&["image_size"]).zip(vision.size(&["patch_size"]));
        let tiled = side.map(|(image, patch)| (image / patch).ceil().powi(2));
        let image_tokens = root.size(&["mm_tokens_per_image", "vision_soft_tokens_per_image"]);
        let pooled = vision.size(&["pooling_kernel_size"]).map(|side| side * side);
        let patches_per_token = pooled
            .or(tiled.zip(image_tokens).map(|(patches, tokens)| patches / tokens))
            .unwrap_or(merged_patches(config, vision));
        let image_patches = tiled.or(image_tokens.map(|tokens| tokens * patches_per_token));
        Some(Self { hidden_size: tower.hidden_size, width: tower.width, patches_per_token, image_patches })
    }
}

/// Those of all towers, with their projectors.
pub fn parameters(config: &Config) -> Result<f64, ConfigError> {
    let output = config.hidden_size()?;
    let unreadable = |kind: &str| ConfigError::Unsupported(format!("this model's {kind} tower"));
    let mut parameters = 0.0;
    if let Some(vision) = config.root().child(&VISION_KEYS) {
        let tower = Tower::of(vision).ok_or_else(|| unreadable("vision"))?;
        let input = tower.hidden_size * merged_patches(config, vision);
        let projectors = 1 + vision.list(&["deepstack_visual_indexes"]).len();
        parameters += tower.parameters() + projectors as f64 * input.max(output) * (input + output);
    }
    if let Some(audio) = config.root().child(&["audio_config"]) {
        let tower = Tower::of(audio).ok_or_else(|| unreadable("audio"))?;
        // A conformer block, which has a convolution, holds two plain feed-forward networks and about twice the weights.
        let is_conformer = audio.count(&["conv_kernel_size"]).is_some();
        parameters += Tower { is_gated: false, ..tower }.parameters() * if is_conformer { 2.0 } else { 1.0 };
    }
    Ok(parameters)
}
