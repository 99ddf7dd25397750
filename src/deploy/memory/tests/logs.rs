//! Logged figures win, imply others, and rescale when a setting changes.

use super::*;

fn logged(release: &str, model: &str, card: &str, flags: &str, logged: Logged) -> Scenario {
    Scenario { logged, ..scenario(release, model, card, flags) }
}

fn out_of_memory(phase: OomPhase, deficit: f64) -> Option<OutOfMemory> {
    gib(deficit).map(|deficit| OutOfMemory { deficit, phase })
}

const TWO_GPUS: Adjustment = Adjustment::Parallelism(Parallelism { tensor: 2, pipeline: 1 });

#[test]
fn a_logged_figure_outranks_all_others() {
    let figures = Logged {
        total: gib(40.0),
        weights: gib(16.0),
        activations: gib(3.0),
        non_torch: gib(1.0),
        graphs: gib(2.0),
        ..Logged::default()
    };
    let mut start = logged("0.20.0", LLAMA, "L4", "u=0.9 len=8192", figures);
    start.hardware.memory = gib(30.0);
    let budget = start.budget();
    assert_eq!((budget.total, budget.usage.weights), (gib(40.0).map(Figure::logged), gib(16.0).map(Figure::logged)));
    assert_gib(cache(&start), 14.0);
    assert_gib(budget.margin.unwrap().error, 0.25);
    start.logged.total = None;
    assert_eq!(start.budget().total, gib(30.0).map(Figure::configured));
    (start.logged.kv_cache, start.logged.kv_tokens) = (gib(1.5), Some(12_345));
    let budget = start.budget();
    assert_eq!((budget.kv_cache, budget.kv_tokens), (gib(1.5).map(Figure::logged), Some(12_345)));
    assert_eq!((budget.usage.non_torch, budget.margin.unwrap().error), (Figure::logged(Bytes::GIB), Bytes(0.0)));
}

#[test]
fn weights_and_cache_imply_the_gpu() {
    let figures = Logged { weights: gib(15.0), kv_cache: gib(4.0), activations: gib(0.85), ..Logged::default() };
    let start = logged("0.19.0", "", "", "u=0.8", figures.clone());
    assert_eq!(start.budget().total.unwrap().basis, Basis::Estimated);
    assert_gib(start.budget().total.unwrap().size, 25.0);
    assert_gib(cache(&start.with(Adjustment::Utilization(0.9))), 6.5);
    let extensible = logged("0.36.0", "", "", "enforce-eager", figures);
    assert_gib(extensible.budget().total.unwrap().size, 21.5);
    // Without the weights, a new utilization has no known worth.
    let bare = logged("0.19.0", "", "", "", Logged { kv_cache: gib(4.0), ..Logged::default() });
    assert_eq!((bare.budget().total, bare.with(Adjustment::Utilization(0.95)).budget().kv_cache), (None, None));
    let sized =
        logged("0.19.0", "", "L4", "", Logged { kv_cache: gib(4.0), activations: gib(0.65), ..Logged::default() });
    assert_gib(weights(&sized), 15.0);
}

#[test]
fn logged_weights_rescale() {
    let start = |model, flags| logged("0.19.0", model, "", flags, Logged { weights: gib(20.0), ..Logged::default() });
    assert_gib(weights(&start("", "").with(TWO_GPUS)), 10.1);
    assert_gib(weights(&start("", "").with(Adjustment::Fp8Weights)), 20.0 * 0.56);
    assert_gib(weights(&start("", "dtype=float32").with(Adjustment::Fp8Weights)), 20.0 * 0.68 / 2.0);
    assert_gib(weights(&start("", "cpu-offload-gb=10").with(TWO_GPUS)), 30.0 * 0.505 - 10.0);
    assert_gib(weights(&start(LLAMA, "").with(TWO_GPUS)), 20.0 * 7.5098 / 14.9883);
    assert_eq!(start(LLAMA, "").with(Adjustment::Eager).budget().usage.weights.unwrap().basis, Basis::Logged);
    let named = Scenario { checkpoint_size: gib(100.0), ..scenario("0.19.0", "", "H100", "tp=2") };
    assert_gib(weights(&named), 50.0);
    assert_gib(weights(&named.with(Adjustment::Parallelism(Parallelism::default()))), 50.0 / 0.505);
}

#[test]
fn a_saving_is_never_overstated() {
    // The estimate falls from 0.468 to 0.227.
    let after = |activations| {
        let start = logged("0.19.0", LLAMA, "", "", Logged { activations: gib(activations), ..Logged::default() });
        start.with(Adjustment::Sequences(16)).budget().usage.activations.size
    };
    assert_gib(after(3.0), 3.0 - 0.241_76);
    assert_gib(after(0.2), 0.2 * 0.226_56 / 0.468_32);
    // The logged cache shows that activations and non-torch memory took 0.3 together, or 2.8.
    let start = |cache| {
        logged("0.19.0", LLAMA, "L4", "", Logged { weights: gib(15.0), kv_cache: gib(cache), ..Logged::default() })
    };
    assert_gib(start(4.5).budget().usage.activations.size, 0.15);
    assert_gib(start(2.0).budget().usage.non_torch.size, 2.8 - 0.468_32);
    let fewer = start(2.0).with(Adjustment::Sequences(16));
    assert_gib(cache(&fewer), 2.241_76);
    assert_gib(fewer.budget().margin.unwrap().error, 0.35 * 0.241_76);
}

#[test]
fn eager_mode_frees_logged_graphs_only_where_they_are_budgeted() {
    let figures = Logged { kv_cache: gib(-1.0), graphs: gib(4.0), ..Logged::default() };
    let after = |release| cache(&logged(release, "", "", "", figures.clone()).with(Adjustment::Eager));
    assert_gib(after("0.19.0"), -1.0);
    assert_gib(after("0.20.0"), 3.0);
}

#[test]
fn a_logged_request_rescales_with_no_model() {
    let figures = Logged { kv_cache: gib(10.0), request: gib(24.0), ..Logged::default() };
    let start = logged("0.19.0", "", "", "len=240000", figures);
    let request = |start: &Scenario, change| start.with(change).budget().request.unwrap().size;
    assert_eq!((start.budget().feasibility(), start.max_context()), (Feasibility::No, Some(100_000)));
    assert_eq!(start.budget().kv_tokens, Some(100_000));
    assert_gib(request(&start, Adjustment::Fp8Cache), 12.0);
    assert_gib(request(&start, TWO_GPUS), 24.0);
    assert_gib(request(&start, Adjustment::Parallelism(Parallelism { tensor: 1, pipeline: 3 })), 8.0);
    assert_gib(start.with(Adjustment::Context(1000)).budget().margin.unwrap().error, 0.2);
    // vLLM's own estimate shows 7.2 GiB that do not depend on the context.
    let mut hybrid = start.clone();
    hybrid.logged.max_context = Some(40_000);
    assert_gib(request(&hybrid, Adjustment::Context(20_000)), 8.6);
    assert_gib(request(&hybrid, Adjustment::Fp8Cache), 15.6);
    let known = Scenario { model: scenario("0.19.0", LLAMA, "", "").model, ..start };
    assert_gib(request(&known, TWO_GPUS), 12.0);
    let served =
        logged("0.19.0", "", "", "len=1000", Logged { kv_cache: gib(8.0), kv_tokens: Some(4000), ..Logged::default() });
    assert_gib(served.budget().request.unwrap().size, 2.0);
}

#[test]
fn a_cache_that_is_logged_in_tokens() {
    let figures = Logged { kv_tokens: Some(16_384), ..Logged::default() };
    let unknown = logged("0.6.3", "", "", "len=32768", figures.clone());
    assert_eq!(unknown.budget().obstacle, Some(Obstacle::TooFewTokens { tokens: 16_384 }));
    assert_eq!(unknown.max_context(), Some(16_384));
    assert_eq!(unknown.with(Adjustment::Context(16_384)).budget().feasibility(), Feasibility::Fits);
    assert_eq!(unknown.with(Adjustment::Utilization(0.5)).budget().kv_tokens, None);
    assert_eq!(logged("0.6.3", LLAMA, "", "len=32768", figures).budget().kv_cache, gib(2.0).map(Figure::logged));
}

#[test]
fn a_guessed_request_refuses_only_an_empty_cache() {
    let with =
        |cache, flags| logged("0.19.0", "", "", flags, Logged { kv_cache: gib(cache), ..Logged::default() }).budget();
    assert_gib(with(-1.5, "").margin.unwrap().spare, -2.5);
    assert_gib(with(3.0, "len=32768 tp=2").margin.unwrap().spare, 1.0);
    let verdicts = [0.0, 0.1, 1.9, 2.0].map(|cache| with(cache, "").feasibility());
    assert_eq!(verdicts, [Feasibility::No, Feasibility::Tight, Feasibility::Tight, Feasibility::Fits]);
}

#[test]
fn what_helps_after_an_out_of_memory_error_depends_on_its_phase() {
    let relief = |release, flags, phase, change| {
        let figures = Logged { weights: gib(20.0), out_of_memory: out_of_memory(phase, 1.0), ..Logged::default() };
        let start = logged(release, "", "L40S", flags, figures);
        assert_eq!(start.budget().feasibility(), Feasibility::No);
        start.with(change).budget().relief.unwrap().spare + Bytes::GIB
    };
    let (offload, fewer, lower) =
        (Adjustment::Offload(Bytes::GIB * 3.0), Adjustment::Sequences(16), Adjustment::Utilization(0.8));
    for (phase, freed) in [
        (OomPhase::Loading, [3.0, 0.0, 0.0, 0.0]),
        (OomPhase::Profiling, [3.0, 0.241_76, 0.0, 0.0]),
        (OomPhase::AfterSizing, [0.0, 0.495, 4.44, 0.622_58]),
    ] {
        for (change, freed) in [offload, fewer, lower, Adjustment::Eager].into_iter().zip(freed) {
            assert_gib(relief("0.19.0", "", phase, change), freed);
        }
    }
    assert_gib(relief("0.20.0", "", OomPhase::AfterSizing, Adjustment::Eager), 0.0);
    let fixed = |change| relief("0.20.0", "kv-cache-memory-bytes=10G", OomPhase::AfterSizing, change);
    assert_gib(fixed(Adjustment::CacheSize(Bytes::GIB * 6.0)), 4.0);
    assert_gib(fixed(fewer), 0.241_76 + 0.495);
}

#[test]
fn weights_that_failed_to_load_exceed_the_gpu() {
    let figures =
        Logged { total: gib(24.0), out_of_memory: out_of_memory(OomPhase::Loading, 0.5), ..Logged::default() };
    assert_gib(weights(&logged("0.19.0", "", "", "", figures)), 24.5);
}

#[test]
fn plans_from_a_log_close_the_whole_deficit() {
    let first = |start: &Scenario| start.plans()[0].steps.iter().map(|step| step.adjustment).collect::<Vec<_>>();
    // With room to spare in the cache, it gives way: four hundredths would do, and it goes to the usual 0.9.
    let figures =
        Logged { kv_cache: gib(24.0), out_of_memory: out_of_memory(OomPhase::AfterSizing, 1.0), ..Logged::default() };
    assert_eq!(first(&logged("0.19.0", LLAMA, "L40S", "u=0.98 len=8192", figures)), [Adjustment::Utilization(0.9)]);
    // It gives no more than leaves one request its 1 GiB.
    let figures =
        Logged { kv_cache: gib(3.5), out_of_memory: out_of_memory(OomPhase::AfterSizing, 1.0), ..Logged::default() };
    assert_eq!(first(&logged("0.19.0", LLAMA, "L40S", "u=0.98 len=8192", figures)), [Adjustment::Utilization(0.93)]);
    // 30 GiB are free, of which graphs and late allocations need 1.1.
    let busy = logged("0.19.0", LLAMA, "L40S", "len=8192", Logged { free: gib(30.0), ..Logged::default() });
    assert_eq!(first(&busy), [Adjustment::Utilization(0.65)]);
    // The utilization can give a 24 GiB card 0.7 GiB, which is not enough.
    let short = logged(
        "0.19.0",
        "",
        "RTX 4090",
        "len=8192",
        Logged { weights: gib(20.5), kv_cache: gib(-1.5), ..Logged::default() },
    );
    assert!(short.plans().iter().all(|plan| weights(&plan.result) < Bytes::GIB * 20.0) && !short.plans().is_empty());
    let only_tokens = logged("0.6.3", "", "", "len=32768", Logged { kv_tokens: Some(10_000), ..Logged::default() });
    assert_eq!(first(&only_tokens), [Adjustment::Context(9216)]);
}

#[test]
fn a_failed_peak_shrinks_with_what_drives_it() {
    let after = |peak_site, change| {
        let figures = Logged { activations: gib(8.0), peak_site: Some(peak_site), ..Logged::default() };
        logged("0.19.0", LLAMA, "", "batch=8192", figures).with(change).budget().usage.activations.size
    };
    let (batch, sequences) = (Adjustment::BatchedTokens(2048), Adjustment::Sequences(128));
    assert_gib(after(PeakSite::Forward, batch), 2.0);
    assert_gib(after(PeakSite::Forward, sequences), 8.0);
    assert_gib(after(PeakSite::Sampler, batch), 8.0);
    assert_gib(after(PeakSite::Sampler, sequences), 4.0);
}

#[test]
fn bounds_need_no_overhead() {
    let start = |weights, free| {
        let figures = Logged { total: gib(40.0), free, weights: gib(weights), graphs: gib(5.0), ..Logged::default() };
        logged("0.19.0", "", "", "tp=2 cpu-offload-gb=1", figures)
    };
    assert_eq!([37.2, 37.3].map(|weights| start(weights, None).weights_fit()), [Some(true), Some(false)]);
    let busy = start(19.0, gib(20.0));
    assert_eq!((busy.highest_utilization(), busy.weights_fit()), (0.48, Some(false)));
    assert_gib(busy.model_size().unwrap(), 40.0);
    assert_gib(busy.weights_room().unwrap(), 32.0);
    assert_gib(busy.graphs_beyond_headroom().unwrap(), 1.5);
    assert_eq!([39.0, 70.0].map(|weights| start(weights, None).next_split().unwrap().gpus()), [4, 8]);
    let safe = |tokens| logged("0.19.0", "", "", "", Logged { max_context: Some(tokens), ..Logged::default() });
    assert_eq!([500, 3664, 100_000].map(|tokens| safe(tokens).safe_context()), [None, Some(3584), Some(97_280)]);
}
